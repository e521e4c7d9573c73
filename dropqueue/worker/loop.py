"""The claim loop, with its heartbeat, and the thread that stores results."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from dropqueue.errors import DropqueueError
from dropqueue.log import log
from dropqueue.queue import RedisAway
from dropqueue.queue.claims import Claim, Claimed
from dropqueue.queue.lists import Lane
from dropqueue.text import count
from dropqueue.worker.function import Function
from dropqueue.worker.runner import Attempt, Runner
from dropqueue.worker.slots import Slots
from dropqueue.worker.sweeper import LEASE, STRAY_AFTER, Contact

GRACE = 1.0
PER_HOST = 8
BEAT = 1.0
_POP_WAIT = 0.4  # also how late a stop signal or a due retry may be noticed
_SHARE_WAIT = 0.02
_SPREAD_WAIT = 0.3
_NO_CLAIM_YET = Claim([], waiting=0, open=False)


class Worker:
    """Runs jobs until it is stopped. `runner` may be a plain function of the job."""

    def __init__(
        self,
        queue: Lane,
        runner: Runner | Callable[[str], Any],
        *,
        concurrency: int | None = None,
        retries: int | None = None,
        per_host: int = PER_HOST,
        grace: float = GRACE,
        quiet: bool = False,
        lease: float = LEASE,
        stray_after: float = STRAY_AFTER,
        health_file: Path | None = None,
    ) -> None:
        self.runner = runner if isinstance(runner, Runner) else Function(runner)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(2).hex()}"
        self.grace = grace
        self._queue = queue
        self._quiet = quiet
        self._lease = queue.lease(self.name)
        self._contact = Contact(queue, lease, stray_after, health_file)
        retries = self.runner.retries if retries is None else retries
        self._slots = Slots(self.runner, concurrency or self.runner.concurrency, retries, per_host, quiet)
        self._storer = threading.Thread(target=self._store_results, name="results", daemon=True)
        self._storer_error: BaseException | None = None
        self._closed = False
        self._stop_at: float | None = None
        self._beat_every, self._next_beat = min(BEAT, lease / 4), 0.0
        self._last = _NO_CLAIM_YET
        self._suspect: bytes | None = None
        self._pop_unrecorded = False

    def run(self, *, until_empty: bool = False) -> None:
        """Work until `stop` is called or, if asked, until `queue` and `run` are empty."""
        with self:
            for attempt in self.claims(until_empty=until_empty):
                self.start(attempt)

    def stop(self, grace: float | None = None) -> None:
        """Claim no more, and give back what is still running after `grace`. Safe in a signal handler."""
        deadline = time.monotonic() + (self.grace if grace is None else grace)
        self._stop_at = min(deadline, self._stop_at or deadline)

    def cancel(self) -> None:
        """End the running jobs' processes and containers now."""
        self._slots.cancel_all()

    def __enter__(self) -> Self:
        self._storer.start()
        return self

    def claims(self, *, until_empty: bool = False) -> Iterator[Attempt]:
        """Jobs that have moved from `queue` to `run`, never more than there are free slots."""
        while self._stop_at is None:
            claimed: list[Claimed] | None = None
            with self._contact.waiting_out_outages():
                claimed = self._beat_if_due() or self._claim()
                if until_empty and not claimed and not self._queue.counts().unfinished:
                    return
            if claimed is None:
                self._next_beat = 0.0  # a reply may be lost, and the heartbeat heals that
                continue
            for job in claimed if self._stop_at is None else ():
                if job.suspect:
                    self._suspect = job.ticket
                yield Attempt(job)
            if claimed and not self._last.waiting:
                time.sleep(0)  # nothing is waiting, so let these jobs have the interpreter first

    def start(self, attempt: Attempt) -> None:
        """Run the job in a thread; then move it from `run` to `done`, whatever its result."""
        self._slots.start(attempt)

    def _claim(self) -> list[Claimed]:
        if surplus := self._slots.surplus(self._last.waiting):
            self._lease.postpone(surplus)
        self._slots.freed.clear()
        alone = self._suspect is not None and self._suspect in self._slots.held()
        room = 0 if alone else self._slots.room()
        if room <= 0:
            self._slots.freed.wait(0.1)
            return []
        self._last = self._claim_for(room)
        return self._last.jobs

    def _claim_for(self, room: int) -> Claim:
        last, long_lived = self._last, self.runner.long_lived
        if last.open and not last.waiting:
            if long_lived and room < self._slots.size:
                time.sleep(_SPREAD_WAIT / 3)  # leave the pop to workers that run nothing
                return self._lease.claim(room)
            self._pop_unrecorded = True
            claim = self._lease.wait(room, min(_POP_WAIT, self._beat_every))
            self._pop_unrecorded = False
            return claim
        if last.jobs or last is _NO_CLAIM_YET:
            return self._lease.claim(room)
        # We have our share, or too many jobs wait for a retry. What other workers have not taken
        # in a moment, they have no room for.
        time.sleep(_SPREAD_WAIT if long_lived else _SHARE_WAIT)
        return self._lease.claim(room, share=not last.open)

    def _beat_if_due(self) -> list[Claimed]:
        """Square our jobs with Redis's list of them. Returns those whose claim's reply was lost."""
        if not self._storer.is_alive():
            raise DropqueueError(f"cannot store results: {self._storer_error}")
        self._slots.abandon_overdue()
        if time.monotonic() < self._next_beat:
            return []
        # The sweep goes first: it dates a lost pop by our last heartbeat.
        self._contact.sweep(self.name if self._pop_unrecorded else None)
        self._pop_unrecorded = False
        # Only this thread adds to what is held, so a ticket missing from both sides is no race.
        held = self._slots.held()
        owned, stops = self._lease.beat(self._slots.size)
        self._next_beat = time.monotonic() + self._beat_every
        for ticket, attempt in held.items():
            attempt.cancelled |= ticket not in owned
            attempt.stop_as = attempt.stop_as or stops.get(attempt.job)
        self._slots.forget(held.keys() - owned)
        self._mark_running([one for one in held.values() if one.started and not one.marked])
        unknown = owned - held.keys()
        return self._lease.recall(unknown) if unknown else []

    def _mark_running(self, attempts: list[Attempt]) -> None:
        if attempts and not self.runner.long_lived:
            self._lease.start(attempt.ticket for attempt in attempts)
            for attempt in attempts:
                attempt.marked = True

    def _store_results(self) -> None:
        results = self._slots.results
        try:
            while not self._closed:
                waiting = [results.get()]
                waiting += [results.get() for _ in range(results.qsize())]
                finished = [result for result in waiting if result is not None]
                while finished and not self._closed:
                    with self._contact.waiting_out_outages():
                        self._lease.finish(finished)
                        self._slots.forget(result.ticket for result in finished)
                        break
        except BaseException as error:
            self._storer_error = error

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        self._slots.draining = True
        try:
            if kind in (None, KeyboardInterrupt):
                self._let_jobs_finish()
        finally:
            self.cancel()
            deadline = time.monotonic() + self.runner.wind_down
            while self._slots.busy and time.monotonic() < deadline:
                time.sleep(0.01)
            self._closed = True
            self._slots.close()
            self._storer.join(0.1)
            with suppress(RedisAway if kind is None else DropqueueError):  # then a sweep requeues them
                if (returned := self._lease.leave()) and not self._quiet:
                    log.info(f"Stopped, and put {count(returned, 'job')} back in the queue")

    def _let_jobs_finish(self) -> None:
        while self._slots.held() and time.monotonic() < (self._stop_at or 0):
            with self._contact.waiting_out_outages(pause=0):
                self._beat_if_due()
            time.sleep(0.01)
