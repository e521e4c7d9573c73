"""`diff`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from dropqueue.cli.connecting import connect, redis_options
from dropqueue.cli.options import option
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.reporting import Output, batch_rows, output_file
from dropqueue.reports import FORMATS, Row


@click.command()
@click.argument("old")
@click.argument("new")
@option("--format", type=click.Choice(FORMATS), help="[default: table]")
@output_file
@redis_options
@release_options
def diff(old: str, new: str, format: str | None, output: Path | None, **options: Any) -> None:
    """Show what changed between two saved reports or batch numbers."""
    from dropqueue.reports.diff import write_diff
    from dropqueue.reports.formats.saved import read_rows

    queue, releases = connect(options), ReleaseSource.of(options)

    def side(name: str) -> Iterator[Row]:
        return batch_rows(queue, int(name), releases)[0] if name.isdecimal() else read_rows(Path(name))

    Output(format, output).check(old, new)
    write_diff(side(old), side(new), format=format, path=output)
