"""What a worker and a runner know of each other."""

import time
from abc import ABC, abstractmethod
from typing import NamedTuple

from dropqueue.queue.claims import Claimed


class Attempt:
    """One try at one job. The worker sets the flags and the runner reads them."""

    __slots__ = ("cancelled", "errors", "host", "job", "marked", "started", "stop_as", "ticket")

    def __init__(self, claimed: Claimed) -> None:
        self.ticket = claimed.ticket
        self.job = claimed.job.decode(errors="surrogateescape")
        self.errors = claimed.errors
        self.host: str | None = None
        self.started = 0.0  # monotonic; 0 unless it is running
        self.marked = False  # Redis knows that it is Running
        self.cancelled = False  # its result is no longer wanted: end it now
        self.stop_as: str | None = None  # a user asked for this task to stop, in that state

    def overdue(self, limit: float | None) -> bool:
        started = self.started
        return limit is not None and started > 0 and time.monotonic() - started > limit


class Result(NamedTuple):
    kind: str
    answer: bytes = b"null"  # JSON
    summary: str = ""  # a few words for the log
    error: str | None = None  # the job failed
    retry_after: float | None = None  # the fault may pass, after at least this many seconds


class Runner(ABC):
    kind: str
    concurrency = 200  # unless the user says otherwise
    retries = 0  # likewise
    wind_down = 0.0  # how long a cancelled attempt may need to end what it started
    abandon_after: float | None = None  # the time limit, for a runner that cannot enforce its own
    # Its jobs stay for long, so an even spread matters more than a quick claim. It also tells
    # Redis itself when an attempt is Running.
    long_lived = False

    @abstractmethod
    def run(self, attempt: Attempt) -> Result:
        """Called in a thread of its own."""

    def failure(self, error: str, retry_after: float | None = None) -> Result:
        return Result(self.kind, summary=error, error=error, retry_after=retry_after)

    def refusal(self, reason: str) -> Result:
        """The result of a job that cannot be run at all."""
        return self.failure(reason)

    def host(self, job: str) -> str | None:
        """Jobs with the same host count against the worker's limit for one host."""
        return None
