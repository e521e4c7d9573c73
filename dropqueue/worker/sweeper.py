"""What workers and the monitor both do: take back the jobs of dead workers, and wait out outages."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dropqueue.log import log, log_outage
from dropqueue.queue import RedisAway
from dropqueue.queue.lists import BaseQueue
from dropqueue.text import count

LEASE = 10.0  # seconds of silence after which a worker counts as dead
STRAY_AFTER = 300.0
_LONGEST_GAP = 4.0  # between sweeps; a longer one means that this process or Redis was frozen
_SAME_OUTAGE = 10.0  # faults that are closer together than this are logged once


class Outages:
    """Lets a loop go on while Redis is away or full, with one log line for the whole time."""

    def __init__(self) -> None:
        self.faults = 0
        self._last_fault = -math.inf

    @contextmanager
    def waited_out(self) -> Iterator[None]:
        """If Redis is away, abandon the block and pause for a moment."""
        try:
            yield
        except RedisAway as error:
            if time.monotonic() - self._last_fault > _SAME_OUTAGE:
                log_outage(error)
            self.faults += 1
            self._last_fault = time.monotonic()
            time.sleep(0.1)


class Sweeper:
    """Takes a worker for dead only after watching Redis, without a break, for a lease of its silence."""

    def __init__(
        self,
        queue: BaseQueue,
        lease: float = LEASE,
        stray_after: float = STRAY_AFTER,
        health_file: Path | None = None,
    ) -> None:
        self._queue = queue
        self._lease = lease
        self._stray_after = stray_after
        self._health_file = health_file
        self._readings: deque[tuple[float, int]] = deque()  # of our clock and Redis's, since the last break

    def sweep(self, caller: str = "", lost_pop: bool = False, now: float | None = None) -> None:
        """Requeue what dead workers left. Call it every second or two."""
        if self._health_file:
            # Healthy even while Redis is away, since a restart would throw away the results that are held.
            with suppress(OSError):
                self._health_file.touch()
        now = time.monotonic() if now is None else now
        readings = self._readings
        if readings and now - readings[-1][0] > _LONGEST_GAP:
            readings.clear()
        while len(readings) > 1 and now - readings[1][0] >= self._lease:
            readings.popleft()
        lease_ago = readings[0][1] if readings and now - readings[0][0] >= self._lease else 0
        try:
            sweep = self._queue.sweep(
                lease=self._lease,
                stray_after=self._stray_after,
                lease_ago=lease_ago,
                caller=caller,
                lost_pop=lost_pop,
            )
        except RedisAway:
            readings.clear()  # after an outage every worker looks silent
            raise
        readings.append((now, sweep.now))
        if sweep.moved:
            log.warning(f"Took back {count(sweep.moved, 'job')} that no live worker held")
