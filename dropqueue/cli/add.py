"""`add`."""

from typing import Any

import click

from dropqueue.batches.reset import wait_for_reset
from dropqueue.cli.connecting import batch_token, connect, redis_options, token_options
from dropqueue.cli.listing import ListSource, list_options
from dropqueue.log import log


@click.command()
@list_options
@redis_options
@token_options
def add(**options: Any) -> None:
    """Put jobs in the queue."""
    queue, jobs = connect(options), ListSource.of(options).read()
    wait_for_reset(queue, batch_token(options))
    queue.add(jobs)
    log.info(f"Queued {jobs.description}")
