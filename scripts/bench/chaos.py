"""Runs a batch while killing and freezing workers and killing Redis, then checks that nothing was lost."""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from dropqueue import Queue
from tests.support.local_redis import LocalRedis

LEASE = 2  # seconds; short, so that a freeze outlasts it
WORKERS, SLOTS = 3, 32


def job(name: str) -> str:
    time.sleep(float(name.split()[0]))
    return name


def start_worker(url: str) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "dropqueue", "worker", "--redis-url", url, "--quiet", "--offline"]
    command += ["--function", f"{__file__}:job", "--concurrency", str(SLOTS), "--lease", str(LEASE)]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def unleash(faults: list[str], server: LocalRedis, queue: Queue, total: int, chance: random.Random) -> None:
    """Spread the faults over the batch, and return when it is done."""
    workers = [start_worker(server.url) for _ in range(WORKERS)]
    deadline = time.monotonic() + 1800

    def wait_for(done: float) -> None:
        while queue.counts().done < done:
            if time.monotonic() > deadline or any(worker.poll() is not None for worker in workers):
                sys.exit(f"stuck, or a worker died by itself: {queue.counts()}")
            time.sleep(0.02)

    try:
        for number, fault in enumerate(faults, 1):
            wait_for(0.8 * total * number / len(faults))
            if not queue.counts().unfinished:
                sys.exit(f"the batch ended before fault {number}")
            place = chance.randrange(WORKERS)
            if fault == "kill":
                workers[place].kill()
                workers[place].wait()
                workers[place] = start_worker(server.url)
            elif fault == "freeze":
                workers[place].send_signal(signal.SIGSTOP)
                time.sleep(LEASE + 1)
                workers[place].send_signal(signal.SIGCONT)
            else:
                server.kill()
                time.sleep(chance.uniform(0, 1))
                server.start()
        wait_for(total)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"jobs": 100_000, "kills": 50, "freezes": 10, "redis-kills": 5, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    args = parser.parse_args()
    chance = random.Random(args.seed)
    faults = ["kill"] * args.kills + ["freeze"] * args.freezes + ["redis"] * args.redis_kills
    chance.shuffle(faults)
    # Jobs take long enough for the batch to outlast the faults. About a third are duplicates.
    nap = (len(faults) + 2 * LEASE * args.freezes) * WORKERS * SLOTS / args.jobs
    jobs = [f"{nap:.4f} job {chance.randrange(args.jobs)}" for _ in range(args.jobs)]

    with tempfile.TemporaryDirectory() as folder, LocalRedis(Path(folder)) as server:
        queue = Queue(server.url)
        queue.add(jobs)
        began = time.monotonic()
        unleash(faults, server, queue, len(jobs), chance)
        entries = list(queue.entries())
        done: list[bytes] = server.client.lrange("done", 0, -1)  # type: ignore[assignment, unused-ignore]
        checks = {
            "`queue` and `run` are empty": not queue.counts().unfinished,
            "`done` holds each job once": Counter(map(bytes.decode, done)) == Counter(jobs),
            "each job has one result": Counter(entry.job for entry in entries) == Counter(jobs),
            "no two results share an id": len({entry.id for entry in entries}) == len(jobs),
            "each result is its job's": all(bytes(one.answer) == f'"{one.job}"'.encode() for one in entries),
        }
    if broken := [name for name, holds in checks.items() if not holds]:
        sys.exit(f"not true: {'; '.join(broken)}")
    print(
        f"{len(jobs):,} jobs, each with exactly one result, through {args.kills} worker kills, "
        f"{args.freezes} freezes and {args.redis_kills} Redis kills in {time.monotonic() - began:.0f} s. "
        f"{sum(entry.tries > 1 for entry in entries):,} were started again."
    )


if __name__ == "__main__":
    main()
