#!/usr/bin/env python3
"""Starts a small web server as a task, fetches its page, and stops it. Needs Redis and Docker."""

import time

import requests

from dropqueue import Task, Tasks

SERVER = "echo Hello from a task >/tmp/index.html && exec python3 -m http.server -d /tmp 8000"


def fetch(url: str) -> str:
    for _ in range(100):
        try:
            return requests.get(url, timeout=5).text.strip()
        except requests.ConnectionError:  # the container is up, but its server is still starting
            time.sleep(0.1)
    raise SystemExit(f"{url} did not answer")


def main() -> None:
    tasks = Tasks()
    task = Task(
        "python:3.13-slim", command=["sh", "-c", SERVER], exposed_ports=["8000/tcp"], memory=128 << 20
    )
    print(tasks.add_task(task).state)

    with tasks.worker(quiet=True):
        task = tasks.wait(task.id, ["Running", "Failed"])
        if task.error:
            raise SystemExit(task.error)
        print(task.state, "since", task.start_time, "with", tasks.task_count, "task in all")
        print(fetch(f"http://{task.ports['8000/tcp']}/"))
        print(tasks.stop_task(task))

    task = tasks.get(task.id)
    print(task.state, "at", task.finish_time)


if __name__ == "__main__":
    main()
