import pytest

from dropqueue.log import log


@pytest.fixture
def warnings(monkeypatch):
    """What the package has logged as a warning."""
    logged = []
    monkeypatch.setattr(log, "warning", logged.append)
    return logged
