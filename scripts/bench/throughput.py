"""Times the queue beside Huey, the fastest peer, on one Redis with the append-only file on."""

import argparse
import os
import random
import socket
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.measuring import DROPQUEUE, JOBS, background, function_worker, peers, row, scratch, timed, until
from demo_sites import serve
from dropqueue import Function, Queue
from dropqueue.text import count
from tests.support.local_redis import LocalRedis

HUEY_APP = """
import huey, os, sample_jobs as jobs
app = huey.RedisHuey("bench", url=os.environ["DROPQUEUE_REDIS_URL"])
nothing, ring = app.task()(jobs.nothing), app.task()(jobs.ring)
"""
HUEY_LIST, HUEY_RESULTS = "huey.redis.bench", "huey.results.bench"


class Bench:
    def __init__(self, folder: Path, server: LocalRedis) -> None:
        self.folder, self.redis, self.queue = folder, server.client, Queue(server.url)
        (folder / "huey_app.py").write_text(HUEY_APP)
        os.environ.update(DROPQUEUE_REDIS_URL=server.url, PYTHONPATH=f"{folder}:{JOBS.parent}")

    def huey(self, slots: int) -> list[str]:
        [consumer] = peers().glob("huey_consumer")
        return [str(consumer), "huey_app.app", "--quiet", "--no-periodic", "--workers", str(slots)]

    def huey_add(self, call: str, times: int) -> float:
        return timed(
            peers() / "python", "-c", f"import huey_app\nfor n in range({times}): huey_app.{call}"
        ).seconds

    def drain(self, worker: list[str], total: int, done: Callable[[], object]) -> tuple[float, float]:
        """Jobs a second once the first is done, and the worker's memory at the end."""
        with background(*worker) as process:
            first = int(str(until(done, pause=0.002)))
            began = time.perf_counter()
            until(lambda: done() == total, 600, pause=0.01)
            return (total - first) / (time.perf_counter() - began), process.memory_info().rss / 1e6

    def drain_ours(self, total: int) -> tuple[float, float]:
        self.redis.flushall()
        self.queue.add(f"https://site-{number}.example/" for number in range(total))
        worker = function_worker("nothing", Function.concurrency)  # the default
        return self.drain(worker, total, lambda: self.redis.llen("done"))

    def throughput(self) -> None:
        def drain_huey(slots: int) -> float:
            self.redis.flushall()
            self.huey_add("nothing(f'https://site-{n}.example/')", 20_000)
            return self.drain(self.huey(slots), 20_000, lambda: self.redis.hlen(HUEY_RESULTS))[0]

        ours = max(self.drain_ours(50_000)[0] for _ in range(3))
        huey = max(map(drain_huey, (1, 4, 64)))
        row("No-op jobs a second, results stored", f"{ours:,.0f}", f"{huey:,.0f}", f"{ours / huey:.1f}x")

    def latency(self) -> None:
        for slots in (1, 64):
            self.redis.flushall()
            with socket.socket(type=socket.SOCK_DGRAM) as bell:
                bell.bind(("127.0.0.1", 0))
                bell.settimeout(30)
                port = bell.getsockname()[1]
                self.huey_add(f"ring({port})", 1)
                messages: dict[str, Any] = {"queue": port, HUEY_LIST: self.redis.rpop(HUEY_LIST)}
                waits: dict[str, list[float]] = {key: [] for key in messages}
                with background(*function_worker("ring", slots)), background(*self.huey(slots)):
                    for key in list(messages) * 500:  # in turn, so that both meet the same noise
                        time.sleep(random.uniform(0.005, 0.015))
                        sent = time.monotonic()
                        self.redis.lpush(key, messages[key])
                        waits[key].append(float(bell.recv(64)) - sent)
            ours, huey = (statistics.median(times) * 1000 for times in waits.values())
            title = f"From LPUSH to start, median, {count(slots, 'slot')}"
            row(title, f"{ours:.2f} ms", f"{huey:.2f} ms", f"{huey / ours:.1f}x")

    def add(self) -> None:
        listed = self.folder / "million.txt"
        listed.write_text("".join(f"https://site-{number}.example/\n" for number in range(1_000_000)))
        self.redis.flushall()
        run = timed(DROPQUEUE, "add", "-f", listed)
        ours, huey = 1e6 / run.seconds, 20_000 / self.huey_add("nothing(n)", 20_000)
        row(
            "Jobs added a second",
            f"{ours:,.0f} in {run.megabytes:.0f} MB",
            f"{huey:,.0f}",
            f"{ours / huey:.0f}x",
        )

    def million(self) -> None:
        small = sorted(self.drain_ours(10_000) for _ in range(5))[2]
        for total, (rate, megabytes) in ((10_000, small), (1_000_000, self.drain_ours(1_000_000))):
            row(f"A batch of {total:,}", f"{1e6 / rate:.1f} µs a job, worker {megabytes:.0f} MB", "", "")
        self.bytes_each("no-op")
        self.redis.flushall()
        with serve(log=False) as sites:
            versions = ("7.56", "9.5.11", "10.6.15", "11.4.5")
            self.queue.add(f"{sites.url}/site-{n}/drupal-{versions[n % 4]}/" for n in range(4000))
            self.drain([DROPQUEUE, "worker", "--quiet"], 4000, lambda: self.redis.llen("done"))
        self.bytes_each("probe")

    def bytes_each(self, kind: str) -> None:
        used = sum(int(str(self.redis.memory_usage(key, samples=0))) for key in self.redis.scan_iter())
        row(f"Redis bytes for a finished {kind}", f"{used / self.queue.counts().done:.0f}", "", "")


def main() -> None:
    parts = ["throughput", "latency", "add", "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=parts, default=parts)
    with scratch() as folder, LocalRedis(folder) as server:
        bench = Bench(folder, server)
        wanted = parser.parse_args().work
        row("Work", "dropqueue", "Huey", "Ratio")
        row(*["---"] * 4)
        for part in wanted:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
