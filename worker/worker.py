#!/usr/bin/env python3
"""Take jobs from the queue for ever, and run script.py on each."""

from pathlib import Path

import click

from dropqueue import cli
from dropqueue.batches.queue import Queue
from dropqueue.cli import options, working

SCRIPT = Path(__file__).resolve().with_name("script.py")


@click.command(help=__doc__)
@working.work
@working.quiet
@options.queue
@options.recovery
@options.releases
def main(
    work: working.Work, quiet: bool, queue: Queue, recovery: options.Recovery, releases: options.ReleaseSource
) -> None:
    script = work.runner(releases, queue, SCRIPT)
    with work.worker(queue, script, recovery, quiet) as worker:  # on SIGTERM, puts its jobs back
        for job in worker.claims():  # BRPOPLPUSH queue run
            worker.start(job)  # script JOB, then LREM run JOB and RPUSH done JOB


if __name__ == "__main__":
    cli.run(main)
