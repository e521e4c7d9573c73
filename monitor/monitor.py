#!/usr/bin/env python3
"""Print the lengths of the three lists every two seconds."""

import time

import click

from dropqueue import cli
from dropqueue.batches.queue import Queue
from dropqueue.cli import options
from dropqueue.worker.sweeper import Contact


def watch(queue: Queue, recovery: options.Recovery) -> None:
    contact = Contact(queue, recovery.lease, recovery.stray_after, recovery.health_file)
    while True:
        with contact.waiting_out_outages():
            contact.sweep()  # requeue the jobs of dead workers
            print(queue.counts(), flush=True)  # Queue: 4, run: 2, done: 9
            time.sleep(2)


if __name__ == "__main__":
    cli.run(click.command(help=__doc__)(options.queue(options.recovery(watch))))
