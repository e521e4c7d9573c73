"""Counts the sites of the latest batch in the background, so that no request has to read a large one."""

import threading
import time
from typing import NamedTuple

from dropqueue.batches.queue import Queue
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.judge.statuses import Feed
from dropqueue.errors import DropqueueError
from dropqueue.queue.status import Batch
from dropqueue.reports.report import Report
from dropqueue.reports.rows import rows
from dropqueue.reports.totals import Totals
from dropqueue.reports.view import View

_WAIT = 0.7  # seconds that a request waits for a count, which is enough for a few thousand sites
_REST = 9  # times as long as a slow count took, so that counting uses a tenth of a core at most


class SiteCount(NamedTuple):
    """The totals of one batch, as they were judged at one moment."""

    batch: int
    totals: Totals
    has_sites: bool  # False for a batch of scripts or functions
    time: float
    up_to_date: bool = True


class Tally:
    """Counts again whenever the batch or the release data has changed."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._counter: threading.Thread | None = None
        self._last: tuple[object, SiteCount] | None = None  # with the state of things that it describes
        self._rest_until = 0.0

    def latest(self, batch: Batch, data: ReleaseData) -> SiteCount | None:
        """None until the batch has been counted once."""
        state = batch, data.today, data.why_stale(modules=True), list(map(data.last_check, Feed))
        with self._lock:
            stale = self._last is None or self._last[0] != state
            idle = not (self._counter and self._counter.is_alive())
            if stale and idle and time.monotonic() >= self._rest_until:
                self._counter = threading.Thread(target=self._count, args=(batch, data, state), daemon=True)
                self._counter.start()
                self._counter.join(_WAIT)
        if self._last is None or self._last[1].batch != batch.number:
            return None
        counted, count = self._last
        return count._replace(up_to_date=counted == state)

    def _count(self, batch: Batch, data: ReleaseData, state: object) -> None:
        began = time.monotonic()
        try:
            with Report(data, View()) as report:
                report.fill(rows(self._queue.entries(batch.number), data))
            self._last = state, SiteCount(batch.number, report.totals, "probe" in report.kinds, time.time())
        except DropqueueError:
            return  # the page shows a fault of Redis itself, and the next request counts again
        took = time.monotonic() - began
        self._rest_until = time.monotonic() + _REST * took if took > _WAIT else 0
