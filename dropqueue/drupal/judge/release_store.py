"""Keeps the newest release data: bundled, on disk, or shared through Redis."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from dropqueue.batches.queue import Queue
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.log import log
from dropqueue.queue import RedisAway

DAY = 86_400
AFTER_FAILURE = 3600  # seconds before the feeds are tried again
_LOOK_EVERY = 60


class ReleaseStore:
    def __init__(self, folder: Path, feeds: dict[str, str] | None, queue: Queue | None = None) -> None:
        """`feeds` holds the URLs that differ from Drupal's own, and is None when offline."""
        self._file = folder / "releases.json"
        self._feeds = feeds
        self._queue = queue
        self._data = ReleaseData.bundled()
        self._checked = threading.Event()
        with suppress(OSError, DropqueueError):  # a cache: the next refresh replaces a bad one
            self._consider(self._file.read_bytes())

    def current(self) -> ReleaseData:
        """What is in memory. Never waits."""
        return self._data

    def latest(self, patience: float = 10) -> ReleaseData:
        """For a report: waits a little for a refresh that `keep_fresh` has under way."""
        self._checked.wait(patience)
        self._read_shared()
        return self._data

    def keep_fresh(self) -> "ReleaseStore":
        """Refresh in the background, at most once a day for the whole fleet."""
        threading.Thread(target=self._refresh_forever, name="release data", daemon=True).start()
        return self

    def update(self) -> ReleaseData:
        """Fetch now. A bad reply raises, and the last good data stays."""
        if self._feeds is None:
            raise DropqueueError("DROPQUEUE_OFFLINE is set, so the release feeds are not contacted")
        from dropqueue.drupal.judge.feeds import refresh

        self._read_shared()
        self._data = refresh(self._data, **self._feeds)
        self._save()
        return self._data

    def _refresh_forever(self) -> None:
        while True:
            pause = _LOOK_EVERY
            try:
                self._read_shared()
                if self._feeds is not None and time.time() - self._data.fetched > DAY and self._my_turn():
                    self.update()
            except RedisAway:
                pause = 2
            except (DropqueueError, OSError) as error:
                log.info(f"Keeping the release data of {self._data.date}: {error}")
            self._checked.set()
            time.sleep(pause)

    def _my_turn(self) -> bool:
        if self._queue:
            return self._queue.take_turn("releases", AFTER_FAILURE)
        tried = self._file.with_suffix(".tried")
        if tried.exists() and time.time() - tried.stat().st_mtime < AFTER_FAILURE:
            return False
        tried.parent.mkdir(parents=True, exist_ok=True)
        tried.touch()
        return True

    def _consider(self, stored: bytes) -> None:
        self._data = max(self._data, ReleaseData.from_json(stored), key=lambda data: data.fetched)

    def _read_shared(self) -> None:
        if self._queue and (stored := self._queue.shared("releases")):
            self._consider(stored)

    def _save(self) -> None:
        stored = self._data.to_json()
        if self._queue:
            self._queue.share("releases", stored)
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(stored)
            draft.replace(self._file)
        except OSError as error:
            if not self._queue:  # a container's disk may be read-only, and Redis has the data
                raise DropqueueError(f"cannot write {self._file}: {error.strerror}") from None
