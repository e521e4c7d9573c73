import pytest

from dropqueue import Tasks
from tests.support.docker import docker, need_docker


@pytest.fixture
def tasks(redis_server):
    return Tasks(redis_server.url)


@pytest.fixture
def containers(tasks):
    """Lists this test's containers, and removes any that are left."""
    need_docker()
    label = f"label=dropqueue.fleet={tasks.fleet()}"

    def find():
        return docker("ps", "--all", "--quiet", "--no-trunc", "--filter", label).split()

    yield find
    if left := find():
        docker("rm", "--force", *left, status=None)
