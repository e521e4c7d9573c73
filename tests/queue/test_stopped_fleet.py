"""What release 0.1 left in Redis when its workers were killed in mid-work. Never edit the data: add more."""

import json
from pathlib import Path

import pytest

from dropqueue import Tasks, Worker
from tests.queue.moves import sweep_as_if_all_died


@pytest.fixture(autouse=True)
def stored(redis_server):
    for command in json.loads(Path(__file__).with_name("format_1_in_flight.json").read_text()):
        redis_server.client.execute_command(*command)
    redis_server.client.zadd(
        "dropqueue:delayed", dict.fromkeys(redis_server.client.zrange("dropqueue:delayed", 0, -1), 0)
    )


def test_running_delayed_and_suspect_jobs_are_all_finished(queue):
    sweep_as_if_all_died(queue)
    Worker(queue, str.upper).run(until_empty=True)
    farm = {"Owner": "Farm"}
    assert {
        entry.job: (json.loads(bytes(entry.answer)), entry.tries, entry.columns) for entry in queue.entries()
    } == {
        "finished": ("FINISHED", 1, farm),
        "queued": ("QUEUED", 1, farm),
        "running": ("RUNNING", 2, farm),
        "delayed": ("DELAYED", 2, farm),
        "suspect 1": ("SUSPECT 1", 3, {}),
        "suspect 2": ("SUSPECT 2", 4, {}),
    }


def test_tasks_are_read_and_taken_back():
    tasks = Tasks()
    assert [(task.state, task.container_id) for task in tasks.all()] == [
        ("Running", "abc"),
        ("Running", "abc"),
        ("Pending", None),
    ]
    tasks.lease("old").leave(died=True)
    assert [task.state for task in tasks.all()] == [
        "Pending",
        "Completed",
        "Pending",
    ]  # one was asked to stop
    assert len(tasks.lease("new").claim(9).jobs) == 2
