#!/usr/bin/env python3
"""Times each command that users call, whole, on a small input and a large one."""

import argparse
import os
import sys
import time
from itertools import cycle
from pathlib import Path

import msgspec
import openpyxl
from demo_sites import demo_urls, serve
from local_redis import LocalRedis
from measuring import DROPQUEUE, ROOT, background, best_of, row, scratch, timed

from dropqueue import Queue, Task, Tasks, probe
from dropqueue.queue.lease import Finish
from dropqueue.reports import FORMATS


def show(title: str, *command: str | Path, times: int = 3) -> None:
    run = best_of(times, *command)
    row(title, f"{run.seconds:.2f} s", f"{run.megabytes:.0f} MB")


def fill(queue: Queue, answers: list[bytes], total: int) -> None:
    """A finished batch, whose results are those of the demo sites over and over."""
    queue.reset()
    queue.add((f"https://site-{n}.example/", {"Owner": f"Team {n % 40}"}) for n in range(total))
    lease, answer = queue.lease("benchmark"), cycle(answers)
    while jobs := lease.claim(1000, share=False).jobs:
        lease.finish(Finish(job.ticket, "probe", next(answer)) for job in jobs)
    lease.leave()


def quick_commands(site: str) -> None:
    show("`--help`", DROPQUEUE, "--help")
    show("`add.py URL`", sys.executable, ROOT / "monitor/add.py", site)
    show("`status`", DROPQUEUE, "status")
    show("`scan` of one site", DROPQUEUE, "scan", site)
    show("`worker/script.py URL`", sys.executable, ROOT / "worker/script.py", site)


def reports(queue: Queue, answers: list[bytes], folder: Path) -> None:
    for total, times in ((10, 3), (100_000, 1)):
        fill(queue, answers, total)
        for name in FORMATS:
            show(f"`report` of {total:,} rows, {name}", DROPQUEUE, "report", "--format", name, times=times)
        timed(DROPQUEUE, "report", "-o", folder / "old.jsonl")
        fill(queue, answers[::-1], total)
        show(
            f"`diff` of {total:,} rows",
            DROPQUEUE,
            "diff",
            folder / "old.jsonl",
            str(queue.batch().number),
            times=times,
        )


def lists(folder: Path) -> None:
    for total, times in ((2000, 3), (100_000, 1)):
        cells = [("Owner", "Website"), *((f"Team {n % 40}", f"site-{n}.example") for n in range(total))]
        (folder / "sites.csv").write_text("\n".join(map(";".join, cells)))
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for line in cells:
            sheet.append(line)
        book.save(folder / "sites.xlsx")
        for kind in ("csv", "xlsx"):
            show(
                f"`add` of {total:,} rows, {kind}",
                DROPQUEUE,
                "add",
                "-f",
                folder / f"sites.{kind}",
                times=times,
            )


def scripts(folder: Path) -> None:
    (folder / "jobs.txt").write_text("".join(f"job {n}\n" for n in range(2000)))
    scan = (DROPQUEUE, "scan", "-f", folder / "jobs.txt", "--script", "true")
    show("`scan --script true`, 2,000 jobs, one at a time", *scan, times=1)
    show("The same, 8 at a time", *scan, "--concurrency", "8", times=1)


def containers() -> None:
    tasks = Tasks()
    with background(DROPQUEUE, "worker", "--tasks", "--quiet"):
        while not tasks.status().workers:
            time.sleep(0.05)
        task = Task("python:3.13-slim", command=["sh", "-c", "trap exit TERM; sleep 600 & wait"])
        for title, call in (("A task starts", tasks.start_task), ("A task stops", tasks.stop_task)):
            began = time.perf_counter()
            error = call(task).error
            row(title, error or f"{time.perf_counter() - began:.2f} s", "")
    compose = (
        "docker-compose",
        "--project-name",
        f"dropqueue-bench-{os.getpid()}",
        "--file",
        ROOT / "docker-compose.yml",
    )
    timed(*compose, "build")
    try:
        row(
            "`docker-compose up -d`, 3 workers",
            f"{timed(*compose, 'up', '-d', '--scale', 'worker=3').seconds:.1f} s",
            "",
        )
    finally:
        row(
            "`docker-compose down`",
            f"{timed(*compose, 'down', '--volumes', '--rmi', 'local').seconds:.1f} s",
            "",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docker", action="store_true", help="also time a task and the Compose stack")
    docker = parser.parse_args().docker
    with scratch() as folder, LocalRedis(folder) as server, serve(log=False) as sites:
        os.environ["DROPQUEUE_REDIS_URL"] = server.url
        urls = demo_urls(sites.url)
        row("Command", "Time", "Largest process")
        row(*["---"] * 3)
        quick_commands(urls[2])
        reports(Queue(), [msgspec.json.encode(probe(url)) for url in urls], folder)
        lists(folder)
        scripts(folder)
        if docker:
            containers()


if __name__ == "__main__":
    main()
