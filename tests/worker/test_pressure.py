"""A worker goes on when Redis is full or fails over, its log is stuck, or the system is short of room."""

import os
import re
import subprocess
import sys
import threading

import pytest

from dropqueue import DropqueueError, Worker
from dropqueue.log import LogStream
from tests.support.helpers import DROPQUEUE, ROOT, run, until
from tests.support.local_redis import LocalRedis


@pytest.mark.slow
@pytest.mark.parametrize(
    ("concurrency", "body"),
    [("1", "sum(range(10**12))"), ("200", "while True: sum(range(10**6))")],
    ids=["one long call", "many busy threads"],
)
def test_a_worker_whose_jobs_hog_the_interpreter_still_gives_signs_of_life(
    queue, start_worker, function, await_heartbeats, concurrency, body
):
    queue.add(["a"] * 200)
    worker = start_worker(*function(body), "--concurrency", concurrency, "--lease", "1")
    until(lambda: "Start" in worker.log)
    await_heartbeats(5)


@pytest.mark.slow
def test_a_full_redis_gets_one_log_line_and_the_results_of_running_jobs(
    queue, redis_server, start_worker, function, gate, await_heartbeats
):
    queue.add(["a", "b"])
    worker = start_worker(*function("wait()"), "--concurrency", "1", "--lease", "1")
    until(lambda: "Start processing a" in worker.log)
    redis_server.client.config_set("maxmemory", 1)
    gate.touch()
    until(lambda: "is full" in worker.log)
    await_heartbeats(10)
    assert (queue.counts(), worker.log.count("Waiting for Redis")) == ((1, 0, 1), 1)
    redis_server.client.config_set("maxmemory", 0)
    until(lambda: queue.counts() == (0, 0, 2))


@pytest.mark.slow
def test_an_idle_worker_goes_on_after_a_failover(queue, redis_server, start_worker, function, tmp_path):
    worker = start_worker(*function("pass"))
    until(lambda: redis_server.client.info()["blocked_clients"])
    (tmp_path / "primary").mkdir()
    with LocalRedis(tmp_path / "primary") as primary:
        redis_server.client.replicaof("127.0.0.1", primary.port)
        until(lambda: "Waiting for Redis" in worker.log)
        redis_server.client.replicaof("NO", "ONE")
    queue.add(["a"])
    until(lambda: queue.counts().done)


def test_a_worker_refuses_a_redis_that_would_evict_jobs(queue, redis_server):
    queue.add(["a"])
    redis_server.client.config_set("maxmemory", "1gb")
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(DropqueueError, match="maxmemory-policy"):
        Worker(queue, len).run()
    assert queue.counts() == (1, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("log", ["unread", "broken", "closed"])
def test_the_work_goes_on_when_the_log_cannot_be_written(queue, function, log):
    queue.add(["x" * 1000] * 500)
    shell = ["sh", "-c", 'exec "$@" >&- 2>&-' if log == "closed" else 'exec "$@"', "sh"]
    with subprocess.Popen(
        [*shell, *DROPQUEUE, "worker", *function("pass")], stderr=subprocess.PIPE
    ) as worker:
        try:
            if log == "broken":
                worker.stderr.close()
            until(lambda: queue.counts().done == 500)
        finally:
            worker.terminate()
        assert worker.wait(60) == 0


@pytest.mark.slow
def test_the_monitor_goes_on_when_its_output_is_closed(queue, redis_server):
    with subprocess.Popen([sys.executable, ROOT / "monitor/monitor.py"], stdout=subprocess.PIPE) as monitor:
        try:
            monitor.stdout.close()
            until(lambda: redis_server.client.llen("dropqueue:pace") >= 2)  # each sweep takes a sample
        finally:
            monitor.kill()


@pytest.mark.slow
def test_a_log_that_was_blocked_says_how_many_lines_it_lost():
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb", buffering=0) as reader, os.fdopen(write_end, "w") as writer:
        stream = LogStream(writer)
        for _ in range(5000):
            print("x" * 99, file=stream)
        written = reader.read(1 << 20).count(b"\n")
        print("back", file=stream)
        assert (
            reader.read(1000).decode()
            == f"({5000 - written:,} lines of this log could not be written)\nback\n"
        )


def limit_threads(monkeypatch, most):
    start, base = threading.Thread.start, set(threading.enumerate())

    def start_if_allowed(thread):
        if len(set(threading.enumerate()) - base) >= most:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_allowed)


def test_a_worker_that_is_refused_threads_runs_fewer_jobs_at_once(queue, monkeypatch):
    release = threading.Event()
    limit_threads(monkeypatch, 10)
    queue.add(["a"] * 50)
    with Worker(queue, lambda job: release.wait(), lease=0.2) as worker:
        until(lambda: worker.step() or queue.status().workers[0].slots == 5)
        release.set()
        until(lambda: worker.step() or queue.counts().done == 50)
    assert {entry.state for entry in queue.entries()} == {"Completed"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["worker/worker.py", "worker/worker.py --script true", "monitor/monitor.py --web-port 0"]
)
def test_a_process_that_is_refused_any_thread_says_so_in_a_line_and_keeps_no_job(queue, tmp_path, command):
    # No system has room for a stack of this size.
    (tmp_path / "sitecustomize.py").write_text("import threading; threading.stack_size(1 << 60)")
    queue.add(["a"])
    log = run(sys.executable, *command.split(), cwd=ROOT, env={"PYTHONPATH": str(tmp_path)}, status=2).stderr
    assert "Traceback" not in log and "thread" in log.splitlines()[-1]
    assert queue.counts() == (1, 0, 0)


@pytest.mark.slow
def test_a_low_limit_on_files_gives_fewer_slots_and_no_failed_job(queue, spawn):
    queue.add(["0.2"] * 60)
    limited = ["sh", "-c", 'ulimit -n 60 && exec "$@"', "sh"]
    worker = spawn(*limited, *DROPQUEUE, "worker", "--quiet", "--script", "sleep", "--concurrency", "200")
    until(lambda: queue.counts().done == 60)
    assert queue.status().failed == 0
    assert re.fullmatch(r"The system allows 60 open files, so running \d+ jobs at once\n", worker.log)
