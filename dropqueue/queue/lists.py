"""What every queue has, whether of jobs or of tasks: three lists that workers draw on."""

from typing import NamedTuple

from dropqueue.queue.claims import Lease
from dropqueue.queue.connection import LUA, Connection
from dropqueue.queue.replies import fields
from dropqueue.queue.status import Counts, QueueStatus, WorkerStatus

RATE_WINDOW_MS = 30_000


class Sweep(NamedTuple):
    """What one sweep did."""

    moved: int  # jobs that it took back
    now: int  # Redis's clock, in milliseconds


def _rate(now: int, done: int, samples: list[bytes]) -> float:
    """Jobs a second since work began, or over the window if that is shorter. Samples are newest first."""
    since, before = now, done
    for sample in samples:
        time, length = map(int, sample.split())
        if now - time > RATE_WINDOW_MS:
            break
        if length < before:
            since, before = time, length
    return (done - before) * 1000 / (now - since) if now > since else 0.0


class BaseQueue:
    """One set of the lists `queue`, `run` and `done`, as workers and sweepers see it."""

    def __init__(self, connection: Connection) -> None:
        self.redis = connection

    def counts(self) -> Counts:
        """LLEN of each list, at one moment."""
        return self.status().counts

    def status(self) -> QueueStatus:
        reply = fields(self.redis.script(LUA / "status.lua"))
        counts = Counts(reply["queue"], reply["run"], reply["done"])
        workers = sorted(
            WorkerStatus(one["name"].decode(), one["jobs"], int(one["slots"]), one["silence"] / 1000)
            for one in map(fields, reply["workers"])
        )
        rate = _rate(reply["now"], counts.done, reply["samples"])
        return QueueStatus(
            int(reply["batch"]), counts, int(reply["failed"]), reply["retrying"], rate, workers
        )

    def lease(self, worker: str) -> Lease:
        return Lease(self.redis, worker)

    def sweep(
        self,
        *,
        lease: float,
        stray_after: float,
        lease_ago: int = 2**53,
        caller: str = "",
        lost_pop: bool = False,
    ) -> Sweep:
        """Requeue strays, and the jobs of workers that were silent for `lease` seconds.

        A worker that has spoken since Redis's clock read `lease_ago` is spared, whatever it reads now.
        So is the `caller`.
        """
        arguments = lease * 1000, stray_after * 1000, lease_ago, caller, int(lost_pop)
        reply = self.redis.script(LUA / "sweep.lua", *arguments)
        return Sweep(**fields(reply))

    def close(self) -> None:
        self.redis.client.close()
