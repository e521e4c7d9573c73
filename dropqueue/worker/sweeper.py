"""Keeps in touch with Redis, for a worker or the monitor: outages, sweeps and the health file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from dropqueue.log import log, log_outage
from dropqueue.queue import RedisAway
from dropqueue.queue.lists import Lane
from dropqueue.text import count

LEASE = 10.0  # seconds of silence after which a worker counts as dead
STRAY_AFTER = 300.0
_LONGEST_GAP = 4.0  # between sweeps; a longer one means that this process or Redis was frozen


class Contact:
    def __init__(
        self,
        queue: Lane,
        lease: float = LEASE,
        stray_after: float = STRAY_AFTER,
        health_file: Path | None = None,
    ) -> None:
        self._queue = queue
        self._lease = lease
        self._stray_after = stray_after
        self._health_file = health_file
        self._away = Lock()  # held during an outage, so that only one thread logs it
        self._unbroken_since = self._last_sweep = float("-inf")

    @contextmanager
    def waiting_out_outages(self, pause: float = 0.2) -> Iterator[None]:
        """Abandon the block if Redis is away, with one log line for the whole outage."""
        try:
            yield
        except RedisAway as error:
            self._last_sweep = float("-inf")
            if self._away.acquire(blocking=False):
                log_outage(error)
            time.sleep(pause)

    def sweep(self, lost_pop_by: str | None = None) -> None:
        """Requeue what dead workers left. Call it every second or two."""
        if self._health_file:
            # Alive, even while Redis is away: a restart would throw away the results that are held.
            with suppress(OSError):
                self._health_file.touch()
        now = time.monotonic()
        if now - self._last_sweep > _LONGEST_GAP:
            self._unbroken_since = now
        # After an outage everyone looks silent, so give them a whole lease to speak.
        trusted = now - self._unbroken_since >= self._lease
        moved = self._queue.sweep(
            lease=self._lease if trusted else None, stray_after=self._stray_after, lost_pop_by=lost_pop_by
        )
        self._last_sweep = now
        if self._away.locked():
            self._away.release()
        if moved:
            log.info(f"Took back {count(moved, 'job')} that no live worker held")
