#!/usr/bin/env python3
"""Take jobs from the queue for ever, and run script.py on each."""

from pathlib import Path
from typing import Any

import click

from dropqueue import cli
from dropqueue.cli.connecting import connect, redis_options
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.working import (
    Recovery,
    Work,
    quiet_option,
    recovery_options,
    work_options,
)

SCRIPT = Path(__file__).resolve().with_name("script.py")


@click.command(help=__doc__)
@work_options
@quiet_option
@redis_options
@recovery_options
@release_options
def main(quiet: bool, **options: Any) -> None:
    queue, work = connect(options), Work.of(options)
    script = work.runner(ReleaseSource.of(options), queue, SCRIPT)
    with work.worker(queue, script, Recovery.of(options), quiet) as worker:  # on SIGTERM, puts its jobs back
        for job in worker.claims():  # BRPOPLPUSH queue run
            worker.start(job)  # script JOB, then LREM run JOB and RPUSH done JOB


if __name__ == "__main__":
    cli.run(main)
