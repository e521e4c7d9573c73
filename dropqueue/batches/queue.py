"""The lists `queue`, `run` and `done`, as users and the monitor see them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import msgspec

from dropqueue.batches.snapshot import PAGE, Snapshot
from dropqueue.errors import DropqueueError
from dropqueue.queue.connection import Connection, OnWait, RedisAway, insist
from dropqueue.queue.lists import Lane
from dropqueue.queue.states import FAILED
from dropqueue.queue.status import Batch, Entry

ADD_CHUNK = 5000  # under Lua's limit of 8,000 values a command
ADD_CHUNK_CHARACTERS = 4_000_000

Job = str | tuple[str, Mapping[str, object] | None]


def _cell(value: object) -> str:
    return "" if value is None else str(value)


def _chunks(jobs: Iterable[Job]) -> Iterator[tuple[list[str], list[bytes]]]:
    """Runs of jobs, each with all of its jobs' columns or with none."""
    strings: list[str] = []
    columns: list[bytes] = []
    size = 0
    for item in jobs:
        job, cells = (item, None) if isinstance(item, str) else item
        full = len(strings) == ADD_CHUNK or size > ADD_CHUNK_CHARACTERS
        if strings and (full or bool(cells) != bool(columns)):
            yield strings, columns
            strings, columns, size = [], [], 0
        strings.append(job)
        size += len(job)
        if cells:
            columns.append(msgspec.json.encode({str(name): _cell(cell) for name, cell in cells.items()}))
            size += len(columns[-1])
    if strings:
        yield strings, columns


class Queue(Lane):
    def __init__(self, url: str | None = None, password: str | None = None) -> None:
        super().__init__(Connection(url, password))

    def add(self, jobs: Iterable[Job]) -> int:
        """LPUSH each job, or each (job, columns) pair, exactly once. Returns how many."""
        insist(self.status, 0.2)  # a Redis that is not there at all is not worth a minute's wait
        caller, added = os.urandom(12).hex(), 0
        for number, (strings, columns) in enumerate(_chunks([jobs] if isinstance(jobs, str) else jobs), 1):
            try:
                insist(partial(self.redis.script, "add", caller, number, len(strings), *strings, *columns))
            except RedisAway as error:
                raise RedisAway(
                    f"{error}. The first {added:,} jobs were queued, and the next {len(strings):,} may be"
                ) from None
            added += len(strings)
        return added

    def entries(self, batch: int | None = None) -> Iterator[Entry]:
        """Every job of a batch, by default the latest that has any: finished, running, then waiting."""
        return Snapshot(self.redis, self.batch(batch).number).entries()

    def batches(self) -> list[Batch]:
        """Oldest first. The last is the live one."""
        found = [
            Batch(int(number), float(archived) / 1000 or None, unfinished, finished, int(failed))
            for number, archived, unfinished, finished, failed in self.redis.script("batches")
        ]
        return sorted(found)

    def batch(self, number: int | None = None) -> Batch:
        """The batch of that number, or else the latest that has jobs."""
        batches = self.batches()
        if number is None:
            return next((batch for batch in reversed(batches) if batch.total), batches[-1])
        for batch in batches:
            if batch.number == number:
                return batch
        raise DropqueueError(f"there is no batch {number}; `dropqueue batches` lists them")

    def reset(self, token: str = "", *, patience: float = 0.2, on_wait: OnWait | None = None) -> Batch | None:
        """Empty the lists into an archived batch and return it; None if nothing was archived.

        Unfinished work stays where it is if `token` is the one that the last reset gave.
        """
        number = insist(partial(self.redis.script, "reset", os.urandom(12).hex(), token), patience, on_wait)
        return None if number is None else insist(partial(self.batch, int(number)), patience)

    def token(self) -> str:
        """What the monitor gave at its last reset."""
        token = insist(partial(self.redis.command, "HGET", self.redis.prefix + "meta", "token"), 5)
        return (token or b"").decode()

    def resume(self, number: int | None = None) -> Batch:
        """Bring an archived batch back into the lists, by default the latest with unfinished jobs."""
        if number is None:
            unfinished = [batch for batch in self.batches() if batch.archived and batch.unfinished]
            if not unfinished:
                raise DropqueueError("no archived batch has unfinished jobs")
            number = unfinished[-1].number
        batch = self._archived(number)
        while insist(partial(self.redis.script, "resume", number, PAGE)):
            pass
        return batch

    def drop(self, number: int) -> Batch:
        batch = self._archived(number)
        insist(partial(self.redis.script, "drop", number))
        return batch

    def retry(self, wanted: Callable[[Entry], bool] = lambda entry: entry.state == FAILED) -> int:
        """Queue finished jobs of the latest batch again, bringing it back first if it is archived."""
        batch = self.batch()
        snapshot = Snapshot(self.redis, batch.number, finished_only=True)
        chosen = [(at, place) for entry, at, place in snapshot.finished() if at is not None and wanted(entry)]
        if chosen and batch.archived:
            self.resume(batch.number)
            return self.retry(wanted)
        revision = snapshot.revision
        for moved in range(0, len(chosen), PAGE):
            positions = [position - moved for pair in chosen[moved : moved + PAGE] for position in pair]
            following = os.urandom(12).hex()
            insist(partial(self.redis.script, "retry", batch.number, revision, following, *positions))
            revision = following
        return len(chosen)

    def _archived(self, number: int) -> Batch:
        batch = self.batch(number)
        if not batch.archived:
            raise DropqueueError(f"batch {number} is the live one; `dropqueue reset` archives it")
        return batch

    def shared(self, name: str) -> bytes | None:
        """A value that the whole fleet shares, such as the release data."""
        value: bytes | None = self.redis.command("GET", f"{self.redis.prefix}shared:{name}")
        return value

    def share(self, name: str, value: bytes) -> None:
        self.status()  # refuses data of an unknown format
        self.redis.command("SET", f"{self.redis.prefix}shared:{name}", value)

    def take_turn(self, name: str, seconds: int) -> bool:
        """True for one caller in the fleet every `seconds`."""
        self.status()
        return bool(self.redis.command("SET", f"{self.redis.prefix}turn:{name}", 1, "NX", "EX", seconds))
