import itertools

import pytest

from dropqueue import DropqueueError, Task
from dropqueue.queue.claims import Finish
from dropqueue.queue.states import STATES

GRANTED = {
    "Pending": {"Scheduled", "Completed"},  # the second is a stop before the start
    "Scheduled": {"Scheduled", "Running", "Completed", "Failed"},
    "Running": {"Running", "Completed", "Failed"},
}


def task_in(tasks, state):
    task, lease = tasks.add_task(Task("image")), tasks.lease("w")
    if state != "Pending":
        [job] = lease.claim(1).jobs
        if state == "Running":
            tasks.mark_running(job.ticket, b"{}")
        elif state != "Scheduled":
            lease.finish([Finish(job.ticket, "task", b"{}", "bad" if state == "Failed" else "")])
    assert tasks.get(task.id).state == state
    return task


@pytest.mark.parametrize(("state", "desired"), list(itertools.product(STATES, STATES)))
def test_each_change_of_state_is_granted_or_refused_by_name(tasks, state, desired):
    task = task_in(tasks, state)
    task.state = desired
    if desired in GRANTED.get(state, ()):
        tasks.add_task(task)
        tasks.lease("w").leave(died=True)  # the sweep honours a stop, and requeues any other task
        assert tasks.get(task.id).state == (desired if desired in ("Completed", "Failed") else "Pending")
    else:
        with pytest.raises(DropqueueError, match=f"from {state} to {desired}"):
            tasks.add_task(task)
        assert tasks.get(task.id).state == state
    assert tasks.counts().total == 1


def test_a_task_outlives_any_number_of_workers_and_the_monitors_reset(tasks, queue):
    task = tasks.add_task(Task("image"))
    for _ in range(5):
        assert tasks.lease("w").claim(1).jobs
        tasks.lease("w").leave(died=True)
    queue.add(["job"])
    queue.reset()
    assert (tasks.get(task.id).state, tasks.task_count) == ("Pending", 1)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"image": ""}, "image"),
        ({"image": "a/../../info"}, "image"),
        ({"name": "a b"}, "name"),
        ({"env": ["PATH"]}, "NAME=value"),
        ({"command": "ls -l"}, "command"),
        ({"cpu": -1}, "cores"),
        ({"memory": 64}, "bytes"),
        ({"exposed_ports": ["http"]}, "80/tcp"),
        ({"port_bindings": {"80": "70000"}}, "8080"),
        ({"restart_policy": "sometimes"}, "restart policy"),
        ({"id": "7"}, "UUID"),
        ({"state": "Completed"}, "no task"),
    ],
)
def test_a_bad_spec_is_refused_with_the_reason(tasks, fields, reason):
    with pytest.raises(DropqueueError, match=reason):
        tasks.add_task(Task(**{"image": "image", **fields}))
    assert tasks.all() == []
