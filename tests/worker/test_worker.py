import json
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from dropqueue import DropqueueError, Function, Queue, Worker
from dropqueue.queue.claims import Lease
from tests.support.helpers import LossyProxy, until, working


def answers(queue):
    return {entry.job: entry.error or json.loads(bytes(entry.answer)) for entry in queue.entries()}


def test_what_a_function_returns_or_raises_is_stored(queue):
    jobs = {
        "value": lambda: {"n": [1]},
        "raise": lambda: 1 / 0,
        "exit": lambda: sys.exit(3),
        "odd": lambda: range(2),
    }
    queue.add(jobs)
    Worker(queue, lambda job: jobs[job]()).run(until_empty=True)
    assert answers(queue) == {
        "value": {"n": [1]},
        "raise": "ZeroDivisionError: division by zero",
        "exit": "SystemExit: 3",
        "odd": "range(0, 2)",
    }


def test_bad_jobs_from_other_programs_fail_and_reach_done_unchanged(queue, redis_server):
    jobs = [b"", b"\xff\xfe", b"x" * 1_000_000, b"fine"]
    redis_server.client.lpush("queue", *jobs)
    Worker(queue, len, concurrency=1).run(until_empty=True)
    assert redis_server.client.lrange("done", 0, -1) == jobs
    assert list(answers(queue).values()) == [
        "the job is empty",
        "the job is not UTF-8 text",
        "the job is longer than the 65,536 bytes that a job may have",
        4,
    ]


def test_a_worker_claims_no_more_than_it_can_start(queue):
    release = threading.Event()
    queue.add(map(str, range(20)))
    with working(Worker(queue, lambda job: release.wait(), concurrency=3)):
        until(lambda: [entry.state for entry in queue.entries()][:3] == ["Running"] * 3)
        assert queue.counts() == (17, 3, 0)
        release.set()
        until(lambda: queue.counts().done == 20)


def test_idle_workers_share_a_small_batch(queue, redis_server):
    release = threading.Event()
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(working(Worker(Queue(), lambda job: release.wait())))
        until(lambda: redis_server.client.info()["blocked_clients"] == 3)
        queue.add(map(str, range(12)))
        until(lambda: sum(worker.jobs for worker in queue.status().workers) == 12)
        assert min(worker.jobs for worker in queue.status().workers) >= 1
        release.set()


def test_a_failure_is_retried_with_back_off_only_when_asked(queue):
    times = []

    def flaky(job):
        times.append(time.monotonic())
        if len(times) < 4:
            raise OSError("not yet")

    queue.add(["a"])
    Worker(queue, flaky).run(until_empty=True)
    assert (len(times), queue.retry()) == (1, 1)
    Worker(queue, flaky, retries=5).run(until_empty=True)
    [entry] = queue.entries()
    assert (entry.state, entry.tries, entry.error) == ("Completed", 3, None)
    assert times[2] - times[1] >= 0.75 and times[3] - times[2] >= 1.5


def test_a_function_past_its_limit_fails_and_frees_its_slot(queue):
    release = threading.Event()
    queue.add(["stuck", "next"])
    Worker(queue, Function(lambda job: job == "next" or release.wait(), timeout=0.2), concurrency=1).run(
        until_empty=True
    )
    release.set()
    assert answers(queue) == {"stuck": "still running at its time limit of 0.2 s", "next": True}


@pytest.mark.parametrize("asked", [b"BRPOPLPUSH", b"EVALSHA"])
def test_lost_replies_neither_strand_nor_double_a_job(queue, redis_server, asked):
    runs, chances = Counter(), iter(range(10**9))

    def lose(request, reply):
        about_a_job = b"job-" in reply or b"function" in request
        return asked in request and about_a_job and next(chances) % 2 == 0

    with (
        LossyProxy(redis_server.port, lose) as proxy,
        working(Worker(Queue(proxy.url), lambda job: runs.update([job]))),
    ):
        for number in range(4):
            until(lambda: redis_server.client.info()["blocked_clients"])
            queue.add([f"job-{number}"])
            until(lambda: not queue.counts().unfinished, 10)
    assert proxy.lost >= 2
    assert runs == Counter(entry.job for entry in queue.entries()) == {f"job-{n}": 1 for n in range(4)}


@pytest.mark.parametrize("call", ["finish", "beat", "claim"])
def test_a_worker_that_loses_a_limb_exits_and_gives_its_jobs_back(queue, monkeypatch, call):
    def broken(*_, **__):
        raise DropqueueError("broken")

    monkeypatch.setattr(Lease, call, broken)
    queue.add(["a"])
    with pytest.raises(DropqueueError, match="broken"):
        Worker(queue, len).run()
    assert (queue.counts(), queue.status().workers) == ((1, 0, 0), [])
