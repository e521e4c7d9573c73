#!/usr/bin/env python3
"""Print the lengths of the three lists every two seconds."""

import time
from typing import Any

import click

from dropqueue import cli
from dropqueue.batches.queue import Queue
from dropqueue.cli.connecting import connect, redis_options
from dropqueue.cli.working import (
    Recovery,
    recovery_options,
)
from dropqueue.worker.sweeper import Contact


def watch(queue: Queue, recovery: Recovery) -> None:
    contact = Contact(queue, recovery.lease, recovery.stray_after, recovery.health_file)
    while True:
        with contact.waiting_out_outages():
            contact.sweep()  # requeue the jobs of dead workers
            print(queue.counts(), flush=True)  # Queue: 4, run: 2, done: 9
            time.sleep(2)


@click.command(help=__doc__)
@redis_options
@recovery_options
def main(**options: Any) -> None:
    watch(connect(options), Recovery.of(options))


if __name__ == "__main__":
    cli.run(main)
