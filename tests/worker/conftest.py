import pytest

from tests.support.helpers import until

JOB_FILE = """
import os, time

def wait():
    while not os.path.exists({gate!r}):
        time.sleep(0.01)

def run(job):
    {body}
"""


@pytest.fixture
def gate(tmp_path):
    """A job's `wait()` returns once this file exists."""
    return tmp_path / "gate"


@pytest.fixture
def function(tmp_path, gate):
    """Gives the options for a worker whose job is one line of Python."""

    def write(body):
        (tmp_path / "job.py").write_text(JOB_FILE.format(gate=str(gate), body=body))
        return "--function", f"{tmp_path}/job.py:run"

    return write


@pytest.fixture
def await_heartbeats(redis_server):
    """Waits until the one worker has given that many more signs of life."""

    def wait(number):
        def last():
            return redis_server.client.zrange("dropqueue:workers", 0, -1, withscores=True)

        seen = {str(last())}
        until(lambda: seen.add(str(last())) or len(seen) > number)

    return wait
