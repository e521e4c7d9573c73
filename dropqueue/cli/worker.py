"""`worker`."""

from typing import Any

import click

from dropqueue.cli.connecting import connect, login, redis_options
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.tasks import TaskWorker, task_worker_options
from dropqueue.cli.working import Recovery, Work, quiet_option, recovery_options, work_options
from dropqueue.tasks.client import Tasks


@click.command()
@work_options
@quiet_option
@task_worker_options
@redis_options
@recovery_options
@release_options
def worker(quiet: bool, **options: Any) -> None:
    """Run jobs from the queue until stopped."""
    work, tasks = Work.of(options), TaskWorker.of(options)
    recovery, releases = Recovery.of(options), ReleaseSource.of(options)
    if tasks.wanted(work):
        lane = Tasks(*login(options))
        work.worker(lane, tasks.runner(lane, work, releases.offline), recovery, quiet).run()
    else:
        queue = connect(options)
        work.worker(queue, work.runner(releases, queue), recovery, quiet).run()
