"""Writes a file so that a reader finds the old one or the whole new one, even after a crash."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def draft_beside(path: Path) -> Path:
    """An unused name in the folder of `path`, since a rename is atomic only within one file system."""
    return Path(os.path.realpath(path)).with_name(f".dropqueue-{os.urandom(6).hex()}.tmp")


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends well. Raises OSError.

    A file that exists keeps its permissions, its owner and any symbolic link to it. A new one gets `mode`,
    less the umask.
    """
    target, draft = Path(os.path.realpath(path)), draft_beside(path)
    try:
        with open(draft, "xb", 1 << 18, opener=lambda name, flags: os.open(name, flags, mode)) as out:
            if target.exists():
                shutil.copymode(target, draft)
                with contextlib.suppress(PermissionError):
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            yield out
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
