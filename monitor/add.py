#!/usr/bin/env python3
"""Put each argument, and each job of a list, in the queue."""

from collections.abc import Iterable

from dropqueue import Queue, cli
from dropqueue.cli.add import add_command
from dropqueue.queue.adding import Job


def main(queue: Queue, jobs: Iterable[Job]) -> None:
    queue.add(jobs)  # LPUSH queue JOB


if __name__ == "__main__":
    cli.run(add_command(main))
