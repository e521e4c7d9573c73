"""`report`, and the options that shape a report."""

import datetime
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import click

from dropqueue.batches.queue import Queue
from dropqueue.cli.connecting import connect, redis_options
from dropqueue.cli.options import FILE, Settings, option, together
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.errors import DropqueueError
from dropqueue.reports import FORMATS, LEVELS, STATUSES, Row, parse_statuses

output_file = option("-o", "--output", type=FILE, help="Write to this file; its name picks the format.")


@dataclass
class Output(Settings):
    """What a report holds, where it goes, and which results fail the command."""

    format: str | None
    output: Path | None
    status: tuple[str, ...] = ()
    group_by: str | None = None
    all: bool = False
    fail_on: tuple[str, ...] = ()

    def check(self, *inputs: str | Path) -> None:
        from dropqueue.reports.output import check_destination

        parse_statuses(self.status)
        parse_statuses(self.fail_on, LEVELS)
        for name in inputs if self.output and self.output.is_file() else ():
            with suppress(OSError):
                if self.output and os.path.samestat(
                    os.fstat(0) if name == "-" else Path(name).stat(), self.output.stat()
                ):
                    raise DropqueueError(f"-o would overwrite the input {self.output}")
        check_destination(self.format, self.output)

    def write(self, rows: Iterable[Row], data_date: datetime.date) -> int:
        """Returns the exit status."""
        from dropqueue.reports.output import write_report

        totals = write_report(
            rows,
            data_date=data_date,
            format=self.format,
            path=self.output,
            statuses=self.status,
            group_by=self.group_by,
            everything=self.all,
        )
        if self.fail_on and not totals.total():
            raise DropqueueError("there are no jobs for --fail-on to judge")
        return int(any(map(totals.reaches, parse_statuses(self.fail_on, LEVELS))))


output_options = together(
    option("--format", type=click.Choice(FORMATS), help="[default: table]"),
    output_file,
    option("--status", multiple=True, help=f"Only these rows: {', '.join(STATUSES)}."),
    option("--group-by", metavar="COLUMN", help="Group the rows by a column of the list."),
    option("--all", is_flag=True, help="Do not cut a long table short."),
    option("--fail-on", multiple=True, help=f"Exit with 1 if any job is this bad: {', '.join(LEVELS)}."),
)


def batch_rows(
    queue: Queue, batch: int | None, releases: ReleaseSource
) -> tuple[Iterator[Row], datetime.date]:
    from dropqueue.reports.rows import rows

    queue.batch(batch)  # fails now if Redis is away or there is no such batch
    data = releases.store(queue).keep_fresh().latest()
    return rows(queue.entries(batch), data), data.date


@click.command()
@option("--batch", type=click.IntRange(1), help="[default: the latest that has jobs]")
@option("--from", "saved", type=FILE, help="Read a report saved as JSON or JSON lines, not Redis.")
@output_options
@redis_options
@release_options
def report(batch: int | None, saved: Path | None, **options: Any) -> int:
    """Print a row for each job of a batch."""
    output, queue, releases = Output.of(options), connect(options), ReleaseSource.of(options)
    output.check(*filter(None, [saved]))
    if saved is None:
        return output.write(*batch_rows(queue, batch, releases))
    from dropqueue.reports.formats.saved import read_rows

    rows = read_rows(saved)
    first = next(rows)
    return output.write(chain([first], rows), datetime.date.fromisoformat(first["data_date"]))
