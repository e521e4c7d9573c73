"""`add` and `worker`."""

import click

from dropqueue.batches.queue import Queue
from dropqueue.batches.reset import Token, wait_for_reset
from dropqueue.cli import options, working
from dropqueue.cli.tasks import TaskWorker, task_worker
from dropqueue.log import log
from dropqueue.tasks.client import Tasks


@click.command()
@options.source
@options.queue
@options.token
def add(source: options.ListSource, queue: Queue, token: Token) -> None:
    """Put jobs in the queue."""
    jobs = source.read()
    wait_for_reset(queue, token)
    queue.add(jobs)
    log(f"Queued {jobs.description}")


@click.command()
@working.work
@working.quiet
@task_worker
@options.connection("login", lambda url, password: (url, password))
@options.recovery
@options.releases
def worker(
    work: working.Work,
    quiet: bool,
    tasks: TaskWorker,
    login: tuple[str, str | None],
    recovery: options.Recovery,
    releases: options.ReleaseSource,
) -> None:
    """Run jobs from the queue until stopped."""
    if tasks.wanted(work):
        lane = Tasks(*login)
        work.worker(lane, tasks.runner(lane, work, releases.offline), recovery, quiet).run()
    else:
        queue = Queue(*login)
        work.worker(queue, work.runner(releases, queue), recovery, quiet).run()
