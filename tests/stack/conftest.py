import pytest

from tests.support.docker import docker, need_docker
from tests.support.helpers import ROOT


@pytest.fixture(scope="session")
def images():
    """Builds the two images, and returns the prefix of their names."""
    need_docker()
    for service in ("monitor", "worker"):
        docker(
            "build",
            "--tag",
            f"dropqueue-test-{service}",
            "--file",
            f"{service}/Dockerfile",
            ".",
            cwd=ROOT,
            timeout=900,
        )
    return "dropqueue-test"
