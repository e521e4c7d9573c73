import os

import pytest


def need(present, what):
    """Skip on a user's machine that lacks `what`; fail in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
