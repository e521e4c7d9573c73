#!/usr/bin/env python3
"""Empty the lists `queue`, `run` and `done` into an archived batch, then become the monitor."""

import click

from dropqueue import cli
from dropqueue.batches.queue import Queue
from dropqueue.batches.reset import Token, reset_at_start
from dropqueue.cli import options
from dropqueue.cli.live import LivePage, live_page
from monitor import watch


@click.command(help=__doc__)
@options.queue
@options.token
@options.recovery
@options.releases
@live_page
def main(
    queue: Queue, token: Token, recovery: options.Recovery, releases: options.ReleaseSource, page: LivePage
) -> None:
    reset_at_start(queue, token)
    page.serve(queue, releases.store(queue).keep_fresh())
    watch(queue, recovery)


if __name__ == "__main__":
    cli.run(main)
