"""The Compose stack on the real engine. DOCKER_COMPOSE lists the programs to try, split by colons."""

import contextlib
import os
import shutil
import socket
import uuid
from collections import Counter

import pytest
import requests

from demo_sites import demo_urls
from tests.support.docker import PYTHON_IMAGE, docker
from tests.support.helpers import ROOT, json_lines, run, until
from tests.support.needs import need

PROGRAMS = os.environ.get("DOCKER_COMPOSE", "docker-compose").split(":")


class Stack:
    def __init__(self, program):
        self.program = program
        self.project = f"dropqueue-test-{uuid.uuid4().hex[:8]}"
        self.env = {
            "COMPOSE_PROJECT_NAME": self.project,
            "COMPOSE_PROFILES": "demo",
            "DROPQUEUE_PER_HOST": "200",
        }

    def __call__(self, *arguments, **options):
        return run(self.program, *arguments, cwd=ROOT, env=self.env, timeout=900, **options).stdout

    def containers(self, service):
        labels = [
            f"label=com.docker.compose.{key}" for key in (f"project={self.project}", f"service={service}")
        ]
        return docker("ps", "--quiet", "--filter", labels[0], "--filter", labels[1]).split()

    def monitor(self, *command, **options):
        return docker(
            "exec", "--interactive", *self.containers("monitor"), *command, **{"input": "", **options}
        )

    def counts(self):
        lengths = "for list in queue run done; do redis-cli llen $list; done"
        return tuple(map(int, docker("exec", *self.containers("redis"), "sh", "-c", lengths).split()))

    def rows(self):
        return json_lines(self.monitor("dropqueue", "report", "--format", "jsonl"))

    @contextlib.contextmanager
    def batch(self, workers=2, size=30):
        """A batch that is under way during the block, and must end with every answer right."""
        self("up", "-d", "--scale", f"worker={workers}")
        self.monitor("dropqueue", "reset")
        until(
            lambda: (
                f"\n{workers} worker" in (status := self.monitor("dropqueue", "status"))
                and "silent" not in status
            )
        )
        urls = [f"http://demo:8000/site-{number}/delay-6/drupal-10.2.6/" for number in range(size)]
        self.monitor("add.py", *urls)
        until(lambda: self.counts()[1] == size)
        yield
        until(lambda: self.counts() == (0, 0, size), 60, pause=0.5)
        assert [(row["job"], row["version"]) for row in self.rows()] == [(url, "10.2.6") for url in urls]


@contextlib.contextmanager
def running(program):
    need(shutil.which(program), program)
    stack = Stack(program)
    try:
        yield stack
    finally:
        stack("down", "--volumes", "--rmi", "local", "--remove-orphans")


@pytest.fixture(scope="module")
def stack(images):
    with running(PROGRAMS[-1]) as stack:
        yield stack


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_three_commands_probe_the_demo_sites_and_the_workers_scale(images, program):
    with running(program) as stack, contextlib.ExitStack() as busy_port:
        with contextlib.suppress(OSError):
            busy_port.enter_context(socket.create_server(("127.0.0.1", 8080)))
        stack("up", "-d", "--scale", "worker=1")
        stack("up", "-d", "--scale", "worker=3")
        assert len(stack.containers("worker")) == 3
        stack("exec", "-T", "monitor", "add.py", *demo_urls("http://demo:8000"))
        stack("exec", "-T", "monitor", "/add.py", "-f", "-", input="url\nhttp://demo:8000/drupal-9.5.11/\n")
        logs = until(lambda: "Queue: 0, run: 0, done: 8" in (text := stack("logs")) and text, 60)
        for version in ("7.56", "8.9.20", "9.5.11", "10.2.6", "10.6.15", "11.4.5"):
            assert f"drupal-{version}/: Drupal {version}" in logs

        address = stack("port", "monitor", "8080").strip()
        assert address.startswith("127.0.0.1:")
        assert requests.get(f"http://{address}/metrics").ok
        assert "0" not in {
            docker("exec", one, "id", "-u")
            for name in ("worker", "monitor")
            for one in stack.containers(name)
        }
        stack("up", "-d", "--scale", "worker=1")
        [worker] = stack.containers("worker")
        until(lambda: docker("inspect", "--format", "{{.State.Health.Status}}", worker) == "healthy")
        assert stack.counts() == (0, 0, 8)


def test_scaling_down_mid_batch_charges_no_job(stack):
    with stack.batch(workers=3):
        stack("up", "-d", "--scale", "worker=1")
    assert {row["tries"] for row in stack.rows()} == {1}


def test_a_killed_workers_jobs_are_finished_by_another(stack):
    with stack.batch():
        docker("kill", stack.containers("worker")[0])
    assert Counter(row["tries"] for row in stack.rows())[2]


def test_a_worker_that_is_cut_off_loses_its_jobs_and_rejoins(stack):
    network = f"{stack.project}_default"
    with stack.batch():
        worker = stack.containers("worker")[0]
        docker("network", "disconnect", network, worker)
    docker("network", "connect", network, worker)
    until(lambda: "\n2 workers" in stack.monitor("dropqueue", "status"))
    assert {row["version"] for row in stack.rows()} == {"10.2.6"} and stack.counts() == (0, 0, 30)


@pytest.mark.parametrize("service", ["redis", "monitor"])
def test_a_restart_mid_batch_loses_nothing(stack, service):
    with stack.batch():
        stack("restart", service)


def test_a_recreated_monitor_leaves_the_batch_running(stack):
    with stack.batch():
        stack("up", "-d", "--no-deps", "--force-recreate", "monitor")


def test_down_and_up_sets_the_batch_aside_and_resume_brings_it_back(stack):
    with stack.batch():
        stack("down")
        stack("up", "-d")
        logs = until(lambda: "Queue: 0, run: 0, done: 0" in (text := stack("logs", "monitor")) and text)
        assert "unfinished jobs as batch" in logs and len(stack.rows()) == 30
        stack.monitor(*logs.partition("To bring them back: ")[2].splitlines()[0].split())


def test_the_tasks_profile_runs_containers_behind_a_token(images):
    with running(PROGRAMS[0]) as stack:
        stack.env |= {"COMPOSE_PROFILES": "tasks", "DROPQUEUE_API_TOKEN": "secret"}
        stack("up", "-d", "tasks")
        task_id = stack.monitor("dropqueue", "task", "run", PYTHON_IMAGE, "--", "echo", "hello")
        until(lambda: "Completed" in stack.monitor("dropqueue", "task", "ls"))
        url = f"http://{stack('port', 'tasks', '5555').strip()}/tasks/{task_id}"
        assert requests.get(url).status_code == 401
        assert requests.get(url, headers={"Authorization": "Bearer secret"}).json()["Log"] == "hello\n"
