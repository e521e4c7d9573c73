"""Limits how many jobs run against one host, without letting that host starve the others."""

import time
from collections import Counter, deque

from dropqueue.worker.runner import Attempt

LINE_LENGTH = 64


class HostLimit:
    """Jobs for a busy host wait in a short line, holding no slot. The surplus goes to the back of `queue`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._running: Counter[str] = Counter()
        self._lines: dict[str, deque[Attempt]] = {}
        self._surplus: list[Attempt] = []
        self._passed_over = 0  # since a job last started at once
        self._rest_until = 0.0

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    def admit(self, attempt: Attempt, host: str | None) -> bool:
        """Whether the attempt may start now."""
        attempt.host = host
        if host is None or self._running[host] < self._limit:
            if host is not None:
                self._running[host] += 1
            self._passed_over, self._rest_until = 0, 0.0
            return True
        line = self._lines.setdefault(host, deque())
        (line if len(line) < LINE_LENGTH else self._surplus).append(attempt)
        return False

    def release(self, host: str) -> Attempt | None:
        """One of the host's jobs has ended. Returns the one that takes its place."""
        if line := self._lines.get(host):
            return line.popleft()
        self._lines.pop(host, None)
        self._running[host] -= 1
        if not self._running[host]:
            del self._running[host]
        return None

    def take_surplus(self, queued: int) -> list[Attempt]:
        surplus, self._surplus = self._surplus, []
        self._passed_over += len(surplus)
        if surplus and self._passed_over > queued:
            # A whole lap of `queue` held only busy hosts. Rest for far longer than the lap took.
            self._rest_until = time.monotonic() + max(1.0, self._passed_over / 2000)
            self._passed_over = 0
        return surplus

    def resting(self) -> bool:
        """Whether a claim would only turn `queue` round."""
        return time.monotonic() < self._rest_until and any(
            len(line) > LINE_LENGTH // 2 for line in self._lines.values()
        )
