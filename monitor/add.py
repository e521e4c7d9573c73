#!/usr/bin/env python3
"""Put each argument, and each job of a list, in the queue."""

from typing import Any

import click

from dropqueue import cli
from dropqueue.batches.reset import wait_for_reset
from dropqueue.cli.connecting import batch_token, connect, redis_options, token_options
from dropqueue.cli.listing import ListSource, list_options
from dropqueue.log import log


@click.command(help=__doc__)
@list_options
@redis_options
@token_options
def main(**options: Any) -> None:
    queue, jobs = connect(options), ListSource.of(options).read()
    wait_for_reset(queue, batch_token(options))
    queue.add(jobs)  # LPUSH queue JOB
    log.info(f"Queued {jobs.description}")


if __name__ == "__main__":
    cli.run(main)
