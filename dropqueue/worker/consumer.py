"""A worker's dealings with one queue: which of its jobs the worker holds, and when to ask for more."""

import time
from collections.abc import Callable, Collection, Iterable

from dropqueue.queue.claims import Claimed, Finish, Lease
from dropqueue.worker.runner import Attempt
from dropqueue.worker.sweeper import Sweeper

POLL = 0.05  # how often a worker that runs jobs, and has room for more, looks at an empty queue
_SHARE_FOR = 0.2  # what other workers have not taken of new jobs in this time, they have no room for


class Consumer:
    """Keeps `held` equal to the worker's set of tickets in Redis. Only the worker's loop calls it."""

    def __init__(self, lease: Lease, sweeper: Sweeper, open_attempt: Callable[[Claimed], Attempt]) -> None:
        self.lease = lease
        self.held: dict[bytes, Attempt] = {}
        self.queued = 0  # jobs that the last claim left behind
        self.next_claim = 0.0
        self._sweeper = sweeper
        self._open_attempt = open_attempt
        self._suspects: set[bytes] = set()
        self._marked_running: set[Attempt] = set()
        self._share_until = 0.0
        self._popped: bytes | None = None
        self._pop_unanswered = False

    @property
    def holds_suspects(self) -> bool:
        return not self.held.keys().isdisjoint(self._suspects)

    def pop(self, seconds: float) -> None:
        """Wait for a job with BRPOPLPUSH. The next claim takes it."""
        if self._popped is None:
            self._pop_unanswered = True
            self._popped = self.lease.pop(seconds)
            self._pop_unanswered = False

    def claim(self, room: int, idle: bool) -> list[Attempt]:
        now = time.monotonic()
        if not self.queued:
            self._share_until = now + _SHARE_FOR
        jobs, self.queued = self.lease.claim(room, self._popped, share=now < self._share_until, idle=idle)
        self._popped = None
        self.next_claim = now if jobs and self.queued else now + POLL
        if idle:
            self._suspects.clear()
        return self._hold(jobs)

    def finish(self, ended: Iterable[tuple[Attempt, Finish]]) -> None:
        """Store the results of those attempts that are this queue's."""
        results = [result for attempt, result in ended if self.held.get(attempt.ticket) is attempt]
        if results:
            self.lease.finish(results)
        for result in results:
            del self.held[result.ticket]

    def beat(
        self, slots: int, active: Collection[Attempt], cancel: Callable[[list[Attempt]], None], in_doubt: bool
    ) -> list[Attempt]:
        """Sweep, send a heartbeat, and cancel the jobs that Redis has taken away.

        Returns the jobs of any claim whose reply was lost. `in_doubt` says that a call has failed.
        """
        # The sweep must go first, since it tells the job of a lost pop by the time of the last heartbeat.
        self._sweeper.sweep(self.lease.worker, self._pop_unanswered)
        self._pop_unanswered = False
        running = {attempt for attempt in active if self.held.get(attempt.ticket) is attempt}
        newly_running = [attempt.ticket for attempt in running - self._marked_running]
        held = len(self.held)
        owned = self.lease.beat(slots, -1 if in_doubt else held, held - len(running), newly_running)
        self._marked_running = running
        if owned is None:
            return []
        cancel([self.held.pop(ticket) for ticket in self.held.keys() - owned])
        unknown = owned - self.held.keys()
        return self._hold(self.lease.recall(unknown)) if unknown else []

    def _hold(self, jobs: list[Claimed]) -> list[Attempt]:
        attempts = list(map(self._open_attempt, jobs))
        self.held.update((attempt.ticket, attempt) for attempt in attempts)
        self._suspects.update(job.ticket for job in jobs if job.history.suspect)
        return attempts
