"""Times what needs a Docker engine: a task, the Compose stack, and --scale on slow sites."""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench.measuring import DROPQUEUE, ROOT, background, row, scratch, timed, until
from dropqueue import Task, Tasks
from tests.support.local_redis import LocalRedis

SLOTS = 50  # few enough that two cores can keep 8 workers busy
SITES_PER_WORKER = 400
FLEETS = (1, 2, 4, 8)
PROJECT = f"dropqueue-bench-{os.getpid()}"
# Each site has a port of its own. On one port they would be one server, and its pace would set the rate.
SERVE = f"""
import signal, demo_sites
with demo_sites.serve(host="0.0.0.0", origins={SITES_PER_WORKER * max(FLEETS)}, log=False) as server:
    print(*server.urls, flush=True)
    signal.pause()
"""

compose = partial(timed, "docker-compose", "-p", PROJECT, "-f", ROOT / "docker-compose.yml")


def task(tasks: Tasks) -> None:
    with background(DROPQUEUE, "worker", "--tasks", "--quiet"):
        until(lambda: tasks.status().workers)
        sleeper = Task("python:3.13-slim", command=["sh", "-c", "trap exit TERM; sleep 600 & wait"])
        for title, call in (("A task starts", tasks.start_task), ("A task stops", tasks.stop_task)):
            began = time.perf_counter()
            error = call(sleeper).error
            row(title, error or f"{time.perf_counter() - began:.2f} s")


def start_and_stop() -> None:
    row("`docker-compose up -d`, 3 workers", f"{compose('up', '-d', '--scale', 'worker=3').seconds:.1f} s")
    row("`docker-compose down`", f"{compose('down').seconds:.1f} s")


@contextmanager
def slow_sites() -> Iterator[list[str]]:
    """Serves them from a container on the stack's network, and gives their addresses."""
    name = f"{PROJECT}-sites"
    compose("run", "-d", "--name", name, "--workdir", "/scripts", "demo", "python3", "-c", SERVE)
    try:
        origins = str(until(lambda: timed("docker", "logs", name).output, pause=0.5))
        yield [f"{origin}/slow/drupal-10.6.15/" for origin in origins.replace("0.0.0.0", name).split()]
    finally:
        timed("docker", "rm", "--force", name)


def scaling(sites: list[str]) -> None:
    os.environ["DROPQUEUE_CONCURRENCY"] = str(SLOTS)
    monitor = partial(compose, "exec", "-T", "monitor")

    def have_joined(workers: int) -> bool:
        return f"\n{workers} worker" in monitor("dropqueue", "status").output

    one = 0.0
    for workers in FLEETS:
        compose("up", "-d", "--scale", f"worker={workers}")
        until(partial(have_joined, workers), pause=0.5)
        monitor("dropqueue", "reset")
        jobs = sites[: SITES_PER_WORKER * workers]
        run = monitor("sh", "-c", 'add.py "$@" && dropqueue status --wait', "sh", *jobs)
        right = monitor("dropqueue", "report", "--format", "jsonl").output.count('"version":"10.6.15"')
        rate = right / run.seconds
        one = one or rate
        row(f"`--scale worker={workers}`", f"{rate:.1f} sites/s, {rate / one / workers:.0%} of linear")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with scratch() as folder, LocalRedis(folder) as server:
        os.environ["DROPQUEUE_REDIS_URL"] = server.url
        row("Work", "Result")
        row("---", "---")
        task(Tasks())
        compose("build")
        try:
            start_and_stop()
            with slow_sites() as sites:
                scaling(sites)
        finally:
            compose("down", "--volumes", "--rmi", "local")


if __name__ == "__main__":
    main()
