#!/usr/bin/env python3
"""Empty the lists `queue`, `run` and `done` into an archived batch, then become the monitor."""

from typing import Any

import click

from dropqueue import cli
from dropqueue.batches.reset import reset_at_start
from dropqueue.cli.connecting import batch_token, connect, redis_options, token_options
from dropqueue.cli.live import LivePage, page_options
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.working import (
    Recovery,
    recovery_options,
)
from monitor import watch


@click.command(help=__doc__)
@redis_options
@token_options
@recovery_options
@release_options
@page_options
def main(**options: Any) -> None:
    queue = connect(options)
    reset_at_start(queue, batch_token(options))
    LivePage.of(options).serve(queue, ReleaseSource.of(options).store(queue).keep_fresh())
    watch(queue, Recovery.of(options))


if __name__ == "__main__":
    cli.run(main)
