"""Where a scan keeps its Redis data, so that an interrupted one can go on."""

import fcntl
import hashlib
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from dropqueue.inputs.job_list import Job


def list_digest(jobs: Iterable[Job]) -> str:
    digest = hashlib.blake2s()
    for job in jobs:
        digest.update(ascii(job).encode())
    return digest.hexdigest()


class ScanFolder:
    """Locked by its scan for as long as that lives. Only its user can read it: jobs may hold passwords."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = (path / "lock").open("w")
        try:
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, not passed on to workers
        except OSError:
            self._lock.close()
            raise

    @classmethod
    def create(cls, parent: Path) -> Self:
        parent.mkdir(parents=True, exist_ok=True)
        return cls(Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=parent)))

    @classmethod
    def interrupted(cls, parent: Path, digest: str | None) -> Self | None:
        """The latest scan that nobody runs; of that list, if a digest is given."""
        for mark in sorted(parent.glob("*/list"), key=lambda path: path.stat().st_mtime, reverse=True):
            try:
                if digest in (None, mark.read_text()):
                    return cls(mark.parent)
            except OSError:
                continue  # it is running, or has just ended
        return None

    @property
    def resumable(self) -> bool:
        return (self.path / "list").exists()

    @property
    def runner(self) -> str:
        """What ran its jobs. A script's arguments must not be resumed as addresses."""
        return (self.path / "runner").read_text()

    def mark_queued(self, digest: str, runner: str) -> None:
        """The whole list is in Redis. Half a list must never be resumed."""
        (self.path / "runner").write_text(runner, errors="replace")
        (self.path / "list").write_text(digest)

    def mark_reported(self) -> None:
        (self.path / "list").unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.resumable:
            shutil.rmtree(self.path, ignore_errors=True)
        self._lock.close()
