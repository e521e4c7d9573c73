"""What the job queue and the task queue have in common: three lists that workers draw on."""

from dropqueue.queue.claims import Lease
from dropqueue.queue.connection import Connection
from dropqueue.queue.status import Counts, Status, WorkerStatus

RATE_WINDOW_MS = 30_000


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


class Lane:
    def __init__(self, connection: Connection) -> None:
        self.redis = connection

    def counts(self) -> Counts:
        return self.status().counts

    def status(self) -> Status:
        batch, lengths, failed, retrying, now, samples, listed = self.redis.script("status")
        counts = Counts(*lengths)
        workers = [
            WorkerStatus(name.decode(), jobs, int(slots), silence / 1000)
            for name, jobs, slots, silence in sorted(listed)
        ]
        return Status(int(batch), counts, int(failed), retrying, _rate(now, counts.done, samples), workers)

    def lease(self, worker: str) -> Lease:
        return Lease(self.redis, worker)

    def sweep(self, *, lease: float | None, stray_after: float, lost_pop_by: str | None = None) -> int:
        """Requeue strays, and the jobs of workers that were silent for `lease` seconds. Returns how many."""
        lease_ms = "" if lease is None else lease * 1000
        unlucky = () if lost_pop_by is None else (lost_pop_by,)
        moved: int = self.redis.script("sweep", lease_ms, stray_after * 1000, *unlucky)
        return moved

    def close(self) -> None:
        self.redis.client.close()
