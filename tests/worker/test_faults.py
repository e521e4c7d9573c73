"""Real worker processes under signals, freezes and outages."""

import json
import signal
import sys
import time

import psutil
import pytest

from tests.support.helpers import ROOT, executable, run, until


@pytest.fixture
def function(tmp_path):
    def write(body):
        (tmp_path / "job.py").write_text(f"import os, time\ndef run(job):\n    {body}\n")
        return "--function", f"{tmp_path}/job.py:run"

    return write


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_stopped_worker_ends_its_scripts_and_puts_their_jobs_first(
    queue, redis_server, start_worker, tmp_path, stop
):
    script = executable(tmp_path / "script", "#!/bin/sh\ntrap '' TERM; sleep 600; true")
    queue.add(["a", "b", "c"])
    worker = start_worker("--script", script, "--concurrency", "2")
    children = until(lambda: len(found := psutil.Process(worker.pid).children(recursive=True)) == 4 and found)
    worker.send_signal(stop)
    assert worker.wait(2) == 0
    assert redis_server.client.lrange("queue", 0, -1) == [b"c", b"b", b"a"]
    assert not [child for child in children if child.is_running() and child.status() != "zombie"]


def test_a_longer_grace_lets_a_job_finish(queue, start_worker, function):
    queue.add(["a", "b"])
    worker = start_worker(*function("time.sleep(2.5)"), "--concurrency", "1", "--grace", "60")
    until(lambda: "Start processing a" in worker.log)
    worker.terminate()
    assert worker.wait(20) == 0
    assert queue.counts() == (1, 0, 1)


def test_a_worker_stops_in_time_while_redis_hangs(queue, redis_server, start_worker, function):
    worker = start_worker(*function("pass"))
    until(lambda: queue.status().workers)
    redis_server.process.send_signal(signal.SIGSTOP)
    worker.terminate()
    worker.wait(2.5)
    assert "Traceback" not in worker.log


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_others_finish_the_jobs_of_a_dead_or_frozen_worker(queue, start_worker, function, fault):
    job = function("time.sleep(float(os.environ['NAP'])); return os.getpid()")
    queue.add(map(str, range(10)))
    first = start_worker(*job, env={"NAP": "3"})
    until(lambda: queue.counts().run == 10)
    first.send_signal(fault)
    second = start_worker(*job, env={"NAP": "0"})
    until(lambda: queue.counts().done == 10, 20)
    if fault == signal.SIGSTOP:
        first.send_signal(signal.SIGCONT)
        until(lambda: len(queue.status().workers) == 2)
        time.sleep(0.5)
    assert [json.loads(bytes(entry.answer)) for entry in queue.entries()] == [second.pid] * 10


def test_workers_and_the_monitor_wait_through_an_outage_and_keep_their_results(
    queue, redis_server, start_worker, spawn, function
):
    monitor = spawn(sys.executable, ROOT / "monitor/monitor.py", "--lease", "2")
    queue.add(["a", "b"])
    workers = [start_worker(*function("time.sleep(3)"), "--lease", "2", "--concurrency", "1") for _ in "ab"]
    until(lambda: all("Start" in worker.log for worker in workers) and "Queue:" in monitor.log)
    redis_server.kill()
    until(lambda: all("Finish" in worker.log for worker in workers) and "Waiting" in monitor.log)
    redis_server.start()
    until(lambda: "Queue: 0, run: 0, done: 2" in monitor.log)
    assert [entry.tries for entry in queue.entries()] == [1, 1]
    assert [process.log.count("Waiting for Redis") for process in (monitor, *workers)] == [1, 1, 1]


def test_a_job_that_kills_its_worker_fails_after_three_tries_and_alone(
    queue, start_worker, function, tmp_path
):
    tries = tmp_path / "tries"
    job = function(
        f"time.sleep(0.1); job == 'poison' and (os.system('echo x >>{tries}'), os._exit(9)); time.sleep(0.5)"
    )
    queue.add(["a", "b", "poison", "c"])
    worker = start_worker(*job, "--lease", "1")
    deadline = time.monotonic() + 60
    while queue.counts().unfinished and time.monotonic() < deadline:
        if worker.poll() is not None:
            worker = start_worker(*job, "--lease", "1")
        time.sleep(0.05)
    assert {entry.job: entry.state for entry in queue.entries()} == {"poison": "Failed"} | dict.fromkeys(
        "abc", "Completed"
    )
    assert tries.read_text() == "x\n" * 3


def test_the_short_chaos_run_loses_nothing():
    output = run(
        ROOT / "scripts/dev",
        "bench.chaos",
        "--jobs",
        "10000",
        "--kills",
        "8",
        "--freezes",
        "2",
        "--redis-kills",
        "2",
    )
    assert "10,000 jobs, each with exactly one result" in output.stdout
