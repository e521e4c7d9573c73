"""Times what needs a Docker engine: a task, the Compose stack, and --scale on slow sites."""

import argparse
import os
import time
from functools import partial

from bench.measuring import DROPQUEUE, ROOT, background, row, scratch, timed, until
from dropqueue import Task, Tasks
from tests.support.local_redis import LocalRedis

SLOTS = 50  # few enough that two cores can keep 8 workers busy
SITES_PER_WORKER = 400

compose = partial(
    timed, "docker-compose", "-p", f"dropqueue-bench-{os.getpid()}", "-f", ROOT / "docker-compose.yml"
)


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


def scaling() -> None:
    # All of the demo sites are on one host.
    os.environ.update(
        COMPOSE_PROFILES="demo", DROPQUEUE_CONCURRENCY=str(SLOTS), DROPQUEUE_PER_HOST=str(SLOTS)
    )
    monitor = partial(compose, "exec", "-T", "monitor")

    def have_joined(workers: int) -> bool:
        return f"\n{workers} worker" in monitor("dropqueue", "status").output

    one = 0.0
    for workers in (1, 2, 4, 8):
        compose("up", "-d", "--scale", f"worker={workers}")
        until(partial(have_joined, workers), pause=0.5)
        monitor("dropqueue", "reset")
        sites = [f"http://demo:8000/site-{n}/slow/drupal-10.6.15/" for n in range(SITES_PER_WORKER * workers)]
        run = monitor("sh", "-c", 'add.py "$@" && dropqueue status --wait', "sh", *sites)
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
            scaling()
        finally:
            compose("down", "--volumes", "--rmi", "local")


if __name__ == "__main__":
    main()
