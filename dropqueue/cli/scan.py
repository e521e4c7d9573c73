"""`scan`: the whole job on one machine, with a private Redis."""

import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from dropqueue.cli.follow import progress
from dropqueue.cli.listing import ListSource, list_options
from dropqueue.cli.options import option
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.reporting import Output, output_options
from dropqueue.cli.working import Work, work_options
from dropqueue.log import log
from dropqueue.reports import Row, find_column


def scan_settings(work: Work) -> dict[str, Any]:
    """The keywords of `dropqueue.scan.scan` that the options give."""
    names = ("script", "function", "concurrency", "per_host", "retries", "grace")
    return work.keywords() | {name: getattr(work, name) for name in names}


def _keeping_copy(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    from dropqueue.reports.destination import destination
    from dropqueue.reports.formats.saved import pack

    with destination(path) as copy:
        for row in rows:
            copy.write(pack(row) + b"\n")
            yield row


@click.command()
@list_options
@output_options
@option("--workers", type=click.IntRange(1, 256), help="Processes.  [default: one a core, for a long list]")
@option("--resume", is_flag=True, help="Go on with an interrupted scan.")
@work_options
@release_options
def scan(workers: int | None, resume: bool, **options: Any) -> int:
    """Probe sites and print the report, without Docker."""
    from dropqueue.scan import ScanSettings, start_scan
    from dropqueue.scan.folder import new_report_path

    source, output, releases = ListSource.of(options), Output.of(options), ReleaseSource.of(options)
    settings = ScanSettings(workers=workers, **scan_settings(Work.of(options)))
    jobs = None if resume and not (source.arguments or source.file) else source.read()
    # What would spoil the report must fail before the scan, not after it.
    output.check(*source.file)
    if output.group_by and jobs:
        find_column(output.group_by, {name: None for _, cells, *_ in jobs for name in cells or ()})
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with start_scan(jobs, settings, releases.folder, resume=resume, keep=True, may_fork=True) as pool:
        # These are imported only now, while the workers are already probing.
        from dropqueue.reports.formats.table import SHORT
        from dropqueue.reports.rows import rows

        if jobs:
            log.info(f"Scanning {jobs.description}")
        store = releases.store().start()
        with progress(pool.queue) as show:
            pool.work_until_empty(show)
        data = store.collect()
        found = rows(pool.queue.entries(), data)
        # The scan is about to be forgotten, so the rows that a short table leaves out are saved.
        cut = (
            pool.queue.counts().total > SHORT
            and output.format in (None, "table")
            and not (output.output or output.all)
        )
        copy = new_report_path(releases.folder / "scans") if cut else None
        status = output.write(_keeping_copy(found, copy) if copy else found, data.date)
    if copy:
        log.info(f"To see every row without scanning again: dropqueue report --all --from {copy}")
    return status
