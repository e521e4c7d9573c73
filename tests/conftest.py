import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith("DROPQUEUE_") or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ["DROPQUEUE_OFFLINE"] = "1"


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("DROPQUEUE_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"
