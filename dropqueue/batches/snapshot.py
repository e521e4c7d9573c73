"""Reads a batch as it stood at one moment, in flat memory, while workers go on."""

import os
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from dropqueue.errors import DropqueueError
from dropqueue.queue.connection import Connection, RedisAway
from dropqueue.queue.states import COMPLETED, PENDING, RUNNING
from dropqueue.queue.status import Entry

PAGE = 1000
_NO_ANSWER = msgspec.Raw(b"null")


class Record(msgspec.Struct):
    """What the Lua scripts store about a job. Times are in milliseconds."""

    id: int
    job: str
    attempt: int
    state: str
    columns: str | None = None
    attachment: str | None = None
    kind: str | None = None
    error: str | None = None
    errors: int = 0
    losses: int = 0
    worker: str | None = None
    started: float | None = None
    finished: float | None = None
    info: str | None = None


_records = msgspec.json.Decoder(Record)
_columns = msgspec.json.Decoder(dict[str, str])


def _text(data: bytes) -> str:
    return data.decode(errors="replace")  # redis-cli can push any bytes


def read_record(stored: bytes) -> Record:
    return _records.decode(_text(stored))


def _entry(stored: bytes) -> Entry:
    head, _, answer = stored.partition(b"\n")
    record = read_record(head)
    return Entry(
        record.job,
        record.state,
        record.id,
        _columns.decode(record.columns) if record.columns else {},
        record.kind,
        msgspec.Raw(answer) if answer else _NO_ANSWER,
        record.error,
        record.errors + record.losses + (record.state != PENDING),
        record.worker,
        record.started and record.started / 1000,
        record.finished and record.finished / 1000,
        record.attachment,
    )


class Snapshot:
    def __init__(self, connection: Connection, batch: int, *, finished_only: bool = False) -> None:
        self.redis = connection
        self._batch = batch
        self._copy = "" if finished_only else f"{connection.prefix}snapshot:{os.urandom(8).hex()}:"
        reply = connection.script("snapshot", batch, self._copy)
        self.revision, self._done, self._results, self._queued, self._active, self._strays = reply

    def entries(self) -> Iterator[Entry]:
        try:
            yield from (entry for entry, _, _ in self.finished())
            yield from sorted(map(_entry, self._active), key=lambda entry: entry.id or 0)
            yield from (Entry(_text(job), RUNNING) for job in reversed(self._strays))
            yield from self._waiting()
        finally:
            with suppress(RedisAway):  # the copies expire anyway
                self.redis.command("UNLINK", self._copy + "queue", self._copy + "waiting")

    def finished(self) -> Iterator[tuple[Entry, int | None, int]]:
        """Each finished job with its position among the results, if it has one, and in `done`.

        The results follow the order of `done`, less the jobs that Bash workers finished.
        """
        unexplained = self._done - self._results
        done = self._list("done", self._done)
        place = 0
        for position, stored in enumerate(self._list("results", self._results)):
            entry = _entry(stored)
            while unexplained > 0 and (job := _text(next(done))) != entry.job:
                yield Entry(job, COMPLETED), None, place
                place, unexplained = place + 1, unexplained - 1
            yield entry, position, place
            place += 1
        for offset in range(unexplained):
            yield Entry(_text(next(done)), COMPLETED), None, place + offset

    def _list(self, name: str, length: int) -> Iterator[bytes]:
        for first in range(0, length, PAGE):
            size = min(PAGE, length - first)
            page = self.redis.script("read_done", self._batch, self.revision, name, first, first + size - 1)
            if len(page) < size:
                raise DropqueueError("another program emptied `done` while it was read; try again")
            yield from page

    def _waiting(self) -> Iterator[Entry]:
        for _ in range(0, self._queued, PAGE):
            page = self.redis.script("read_queue", self._copy, PAGE)
            if not page:
                raise DropqueueError("the batch was read too slowly, and its snapshot expired; try again")
            for job, stored in zip(page[0::2], page[1::2], strict=True):
                yield _entry(stored) if stored else Entry(_text(job), PENDING)
