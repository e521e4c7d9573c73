#!/usr/bin/env python3
"""Put each argument, and each job of a list, in the queue."""

import click

from dropqueue import cli
from dropqueue.batches.queue import Queue
from dropqueue.batches.reset import Token, wait_for_reset
from dropqueue.cli import options
from dropqueue.log import log


@click.command(help=__doc__)
@options.source
@options.queue
@options.token
def main(source: options.ListSource, queue: Queue, token: Token) -> None:
    jobs = source.read()
    wait_for_reset(queue, token)
    queue.add(jobs)  # LPUSH queue JOB
    log(f"Queued {jobs.description}")


if __name__ == "__main__":
    cli.run(main)
