import re
import uuid
from pathlib import Path

import pytest
import requests

from tests.support.docker import PYTHON_IMAGE
from tests.support.helpers import until

pytestmark = pytest.mark.slow

WAIT = ["sh", "-c", "trap exit TERM; sleep 600 & wait"]
UNKNOWN = str(uuid.uuid4())


@pytest.fixture
def api(containers, start_worker):
    worker = start_worker("--tasks", "--api-port", "0", env={"DROPQUEUE_API_TOKEN": "secret"})
    url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", worker.log))[0]

    def call(method, path, body=None, token="secret", **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return requests.request(method, url + path, json=body, headers=headers, **options)

    return call


def event(**task):
    return {"ID": str(uuid.uuid4()), "State": 2, "Timestamp": "2027-01-01T00:00:00Z", "Task": task}


def test_a_task_lives_and_ends_through_cubes_routes(api, containers):
    task_id = str(uuid.uuid4())
    start = event(ID=task_id, State=1, Image=PYTHON_IMAGE, Cmd=WAIT, ExposedPorts={"80/tcp": {}})
    start["Task"] |= {"HealthCheck": "/health", "RestartCount": 0}
    created = api("POST", "/tasks", start)
    assert (created.status_code, created.json()["ID"]) == (201, task_id)
    [task] = until(lambda: [one for one in api("GET", "/tasks").json() if one["State"] == 2])
    assert task["HealthCheck"] == "/health"
    assert task["HostPorts"]["80/tcp"][0]["HostIp"] == "127.0.0.1"
    assert api("GET", f"/tasks/{task_id}").json()["Container"]["Id"] == task["ContainerID"]

    stats = api("GET", "/stats").json()
    assert stats.keys() == {"MemStats", "DiskStats", "CpuStats", "LoadStats", "TaskCount"}
    assert stats["TaskCount"] == 1 and 0 < stats["MemStats"]["used_percent"] < 100
    counters = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
    in_proc = Path("/proc/stat").read_text().split()[1:9]
    for name, now in zip(counters, map(int, in_proc), strict=True):
        assert isinstance(stats["CpuStats"][name], int) and stats["CpuStats"][name] == pytest.approx(
            now, abs=1e4
        )

    again = api("POST", "/tasks", start)
    assert again.status_code == 400 and "from Running to Scheduled" in again.json()["Message"]
    assert api("DELETE", f"/tasks/{task_id}").status_code == 204
    until(lambda: api("GET", f"/tasks/{task_id}").json()["State"] == 3)
    assert not containers()


def test_posting_a_task_back_as_completed_stops_it(api):
    task = api("POST", "/tasks", event(Image=PYTHON_IMAGE, Cmd=WAIT)).json()
    assert api("POST", "/tasks", event(**task | {"State": 3})).status_code == 201
    until(lambda: api("GET", f"/tasks/{task['ID']}").json()["State"] == 3)


def test_each_route_refuses_what_it_should(api):
    routes = [
        ("POST", "/tasks"),
        ("GET", "/tasks"),
        ("GET", f"/tasks/{UNKNOWN}"),
        ("DELETE", f"/tasks/{UNKNOWN}"),
        ("GET", "/stats"),
    ]
    bad_bodies = [
        {},
        [],
        event(),
        event(Image=7),
        event(Image="a", State=9),
        event(Image="a", Privileged=True),
        event(Image="a", Mounts=["/:/host"]),
    ]
    replies = {
        401: [api(*route, token=token) for route in routes for token in (None, "wrong", "é")],
        400: [
            *(api("POST", "/tasks", body) for body in bad_bodies),
            api("POST", "/tasks", data=b"\xff{"),
            api("GET", "/tasks/7"),
            api("DELETE", "/tasks/7"),
        ],
        404: [
            api(*routes[2]),
            api(*routes[3]),
            api("POST", "/tasks", event(ID=UNKNOWN, State=3)),
            api("GET", "/stats/x"),
        ],
    }
    for status, group in replies.items():
        assert {(reply.status_code, reply.json()["HTTPStatusCode"]) for reply in group} == {(status, status)}
    assert api("GET", "/tasks").json() == []
