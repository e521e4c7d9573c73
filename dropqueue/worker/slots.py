"""The jobs that a worker holds, and the threads that run them."""

import random
import threading
import time
from collections.abc import Iterable
from queue import Empty, SimpleQueue

from dropqueue.log import brief, log
from dropqueue.queue.claims import Finish
from dropqueue.text import MAX_JOB_BYTES
from dropqueue.worker.hosts import HostLimit
from dropqueue.worker.runner import Attempt, Result, Runner

BACK_OFF = 1.0  # seconds before the first retry; it doubles each time
LONGEST_BACK_OFF = 300.0
_IDLE = 2.0  # seconds after which a thread with no job ends


def _fault(job: str) -> str | None:
    """Jobs pushed by other programs have passed no check."""
    try:
        size = len(job.encode())
    except UnicodeEncodeError:
        return "the job is not UTF-8 text"
    if size > MAX_JOB_BYTES:
        return f"the job is longer than {MAX_JOB_BYTES:,} bytes"
    return None if size else "the job is empty"


class Slots:
    """A slot is taken from the claim until Redis has the result, so `run` never outgrows the workers."""

    def __init__(self, runner: Runner, size: int, retries: int, per_host: int, quiet: bool) -> None:
        self.size = size
        self.results: SimpleQueue[Finish | None] = SimpleQueue()
        self.freed = threading.Event()
        self._runner = runner
        self._retries = retries
        self._quiet = quiet
        self._lock = threading.Lock()
        self._held: dict[bytes, Attempt] = {}
        self._hosts = HostLimit(per_host)
        self._ready: SimpleQueue[Attempt | None] = SimpleQueue()
        self._threads = 0
        self.busy = 0  # threads in use, those of abandoned attempts included
        self.draining = False

    def held(self) -> dict[bytes, Attempt]:
        return self._held.copy()

    def room(self) -> int:
        with self._lock:
            return 0 if self._hosts.resting() else self.size - len(self._held) + self._hosts.waiting

    def start(self, attempt: Attempt) -> None:
        host = self._runner.host(attempt.job)
        with self._lock:
            self._held[attempt.ticket] = attempt
            if not self._hosts.admit(attempt, host):
                return
            self.busy += 1
            grow = self.busy > self._threads
            self._threads += grow
        self._ready.put(attempt)
        if grow:
            # A daemon, since a function cannot be interrupted and must not hold up the exit.
            threading.Thread(target=self._serve, name="slot", daemon=True).start()

    def surplus(self, queued: int) -> list[bytes]:
        """Give up the jobs that their host has no room for."""
        with self._lock:
            tickets = [attempt.ticket for attempt in self._hosts.take_surplus(queued)]
            for ticket in tickets:
                self._held.pop(ticket, None)
        return tickets

    def forget(self, tickets: Iterable[bytes]) -> None:
        with self._lock:
            for ticket in tickets:
                self._held.pop(ticket, None)
        self.freed.set()

    def abandon_overdue(self) -> None:
        limit = self._runner.abandon_after
        for attempt in self.held().values() if limit else ():
            with self._lock:
                overdue = attempt.overdue(limit) and not attempt.cancelled
                attempt.cancelled |= overdue
            if overdue:
                self._report(
                    attempt, self._runner.failure(f"still running at its time limit of {limit:g} s", 0)
                )

    def cancel_all(self) -> None:
        for attempt in self.held().values():
            attempt.cancelled = True

    def close(self) -> None:
        self.results.put(None)
        for _ in range(self._threads):
            self._ready.put(None)

    def _serve(self) -> None:
        attempt = self._next()
        while attempt is not None:
            result = None if attempt.cancelled or self.draining else self._run(attempt)
            with self._lock:
                attempt.started = 0.0
                wanted = not attempt.cancelled
                following = None if attempt.host is None else self._hosts.release(attempt.host)
                self.busy -= following is None
            if result is None:
                self.forget([attempt.ticket])
            elif wanted:
                self._report(attempt, result)
            attempt = following or self._next()

    def _next(self) -> Attempt | None:
        """None once this thread is no longer needed."""
        while True:
            try:
                return self._ready.get(timeout=_IDLE)
            except Empty:
                with self._lock:
                    if self._threads > self.busy:
                        self._threads -= 1
                        return None

    def _run(self, attempt: Attempt) -> Result:
        if not self._quiet:
            log.info(f"Start processing {brief(attempt.job, 2000, attempt.job)}")
        attempt.started = time.monotonic()
        try:
            fault = _fault(attempt.job)
            return self._runner.refusal(fault) if fault else self._runner.run(attempt)
        except BaseException as error:  # even sys.exit() in a job ends only that job
            return self._runner.failure(f"{type(error).__name__}: {error}", 0)

    def _report(self, attempt: Attempt, result: Result) -> None:
        retry_in_ms: int | str = ""
        job, outlook = attempt.job, ""
        if result.retry_after is not None and attempt.errors < self._retries:
            back_off = min(BACK_OFF * 2 ** min(attempt.errors, 20), LONGEST_BACK_OFF)
            delay = max(result.retry_after, back_off * random.uniform(0.75, 1))
            retry_in_ms, outlook = int(delay * 1000) + 1, f"; trying again in {delay:.0f} s"
        if not self._quiet:
            log.info(f"Finish processing {brief(job, 2000, job)}: {brief(result.summary, 200, job)}{outlook}")
        error = "" if result.error is None else brief(result.error, 2000, job) or "failed"
        self.results.put(Finish(attempt.ticket, result.kind, result.answer, error, retry_in_ms))
