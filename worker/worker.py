#!/usr/bin/env python3
"""Take jobs from the queue until stopped, and run script.py on each."""

from pathlib import Path

from dropqueue import Worker
from dropqueue.cli import launch


def main(worker: Worker) -> None:
    with worker:  # on the way out, puts unfinished jobs back in `queue`
        while not worker.stopping:
            for job in worker.take():  # BRPOPLPUSH queue run
                worker.start(job)  # script JOB, in a thread
            worker.finish()  # LREM run JOB and RPUSH done JOB, for those that have ended


if __name__ == "__main__":
    launch.worker(main, script=Path(__file__).resolve().with_name("script.py"))
