"""`scan`: the whole job on one machine, with a private Redis."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from dropqueue.batches.queue import Queue
from dropqueue.cli.follow import progress
from dropqueue.cli.listing import ListSource, list_options
from dropqueue.cli.options import option
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.reporting import Output, output_options
from dropqueue.cli.working import (
    Recovery,
    Work,
    work_options,
)
from dropqueue.errors import DropqueueError
from dropqueue.inputs import JobList
from dropqueue.log import log
from dropqueue.reports import Row, find_column
from dropqueue.worker.sweeper import LEASE

JOBS_A_WORKER = 100  # a second process does not pay for fewer


def _work(url: str, work: Work, releases: ReleaseSource) -> None:
    # No Bash worker can reach a private Redis, so a stray is always a lost job.
    recovery = Recovery(LEASE, stray_after=3, health_file=None)
    work.worker(Queue(url), work.runner(releases), recovery, quiet=True).run()


def _crew_size(work: Work, jobs: int) -> int:
    if work.script or work.function or work.concurrency:
        return 1  # so that --concurrency, or its default, is the number of jobs at once
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, work.per_host, -(-jobs // JOBS_A_WORKER)))


def _runner_name(work: Work) -> str:
    if work.script or work.function:
        return f"--script {work.script}" if work.script else f"--function {work.function}"
    return "the probe"


def _check(output: Output, source: ListSource, jobs: JobList | None) -> None:
    """What would spoil the report must fail before the scan, not after it."""
    output.check(*source.file)
    if output.group_by and jobs:
        find_column(output.group_by, {name: None for _, cells in jobs for name in cells or ()})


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
    from dropqueue.scan.folder import ScanFolder, list_digest
    from dropqueue.scan.pool import Crew
    from dropqueue.scan.private_redis import PrivateRedis

    source, output = ListSource.of(options), Output.of(options)
    work, releases = Work.of(options), ReleaseSource.of(options)
    jobs = None if resume and not (source.arguments or source.file) else source.read()
    digest = list_digest(jobs) if jobs else None
    runner = _runner_name(work)
    scans = releases.folder / "scans"
    folder = ScanFolder.interrupted(scans, digest) if resume else None
    if not folder and not jobs:
        raise DropqueueError("there is no interrupted scan to resume")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with folder or ScanFolder.create(scans) as folder, PrivateRedis(folder.path) as server:
        # While Redis starts: fail early on bad settings, and import what the forked workers need.
        _check(output, source, jobs)
        with redirect_stdout(sys.stderr):
            work.runner(releases)
        queue = server.connect()
        if folder.resumable:
            if folder.runner.partition(" ")[0] != runner.partition(" ")[0]:
                raise DropqueueError(f"that scan was started with {folder.runner}; resume it the same way")
            log.info(f"Resuming a scan. {queue.counts()}")
        elif jobs and digest:
            log.info(f"Scanning {jobs.description}")
            queue.add(jobs)
            folder.mark_queued(digest, runner)
        counts = queue.counts()
        size = workers or _crew_size(work, counts.unfinished)
        share = replace(work, per_host=max(1, work.per_host // size))
        try:
            crew = Crew(
                queue, partial(_work, server.url, share, releases), size, users_code=bool(work.function)
            )
            with crew, progress() as show:
                from dropqueue.reports.formats.table import SHORT
                from dropqueue.reports.rows import rows

                store = releases.store().keep_fresh()
                crew.work_until_empty(show)
            data = store.latest()
            found = rows(queue.entries(), data)
            # The scan is about to be forgotten, so what a short table leaves out needs a home.
            cut = (
                counts.total > SHORT
                and output.format in (None, "table")
                and not (output.output or output.all)
            )
            copy = folder.path.with_suffix(".jsonl")
            status = output.write(_keeping_copy(found, copy) if cut else found, data.date)
        except BaseException:
            log.info("The scan is saved. To go on, repeat the command with --resume")
            raise
        folder.mark_reported()
        if cut:
            log.info(f"To see every row without scanning again: dropqueue report --all --from {copy}")
    return status
