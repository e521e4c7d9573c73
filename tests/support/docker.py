"""The real Docker engine, for the tests that need it."""

import functools
import shutil

from tests.support.helpers import run
from tests.support.needs import need

PYTHON_IMAGE = "python:3.13-slim"


def docker(*arguments, **options):
    return run("docker", *arguments, **options).stdout.strip()


@functools.cache
def _ready():
    return (
        shutil.which("docker")
        and not run("docker", "inspect", PYTHON_IMAGE, "redis:8", status=None).returncode
    )


def need_docker():
    need(_ready(), "Docker with the base images; .ci/images gets them")
