#!/usr/bin/env python3
"""Print the lengths of the three lists every two seconds."""

import time

from dropqueue import Monitor
from dropqueue.cli import launch


def main(monitor: Monitor) -> None:
    while True:
        with monitor.outages.waited_out():
            monitor.sweep()  # put the jobs of dead workers back in `queue`
            print(monitor.queue.counts())  # LLEN of each list, as "Queue: 4, run: 2, done: 9"
            time.sleep(2)


if __name__ == "__main__":
    launch.monitor(main)
