"""Reads and checks all input first, so that a bad list queues nothing."""

import io
import marshal
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from dropqueue.errors import DropqueueError
from dropqueue.text import MAX_JOB_BYTES, count, printable

Job = tuple[str, dict[str, str] | None]  # with the other cells of its row

_BATCH = 200


class JobList:
    """Checked jobs, kept in a temporary file once there are many. It can be iterated more than once."""

    def __init__(self, jobs: Iterable[Job], store: IO[bytes]) -> None:
        self.count = 0
        self.description = ""
        self._store = store
        self._sizes: list[int] = []
        weakref.finalize(self, store.close)
        jobs = iter(jobs)
        while batch := list(islice(jobs, _BATCH)):
            self._sizes.append(store.write(marshal.dumps(batch)))
            self.count += len(batch)

    def __iter__(self) -> Iterator[Job]:
        offset = 0
        for size in self._sizes:
            self._store.seek(offset)
            offset += size
            yield from marshal.loads(self._store.read(size))


def read_jobs(
    arguments: Sequence[str], file: str | None, *, column: str | None = None, unique: bool = False
) -> JobList:
    """The `arguments` exactly as given, then the jobs in `file`, which is "-" for standard input."""
    for number, argument in enumerate(arguments, 1):
        if not argument:
            raise DropqueueError(f"argument {number} is empty")
        if argument.encode(errors="replace").decode() != argument:
            raise DropqueueError(f"argument {number} is not UTF-8 text")
        check_length(argument, f"argument {number}")
    jobs: Iterable[Job] = ((argument, None) for argument in arguments)
    notes = Notes()

    if file is None:
        if column is not None:
            raise DropqueueError("--column needs a list; name one with -f")
        if not arguments:
            raise DropqueueError("no jobs: give them as arguments, or in a file with -f")
        found = JobList(_without_repeats(jobs, notes) if unique else jobs, io.BytesIO())
    else:
        from dropqueue.inputs.files import read_file, scratch_file

        name = "standard input" if file == "-" else file
        notes.source = name
        jobs = chain(jobs, read_file(file, column, notes))
        try:
            found = JobList(_without_repeats(jobs, notes) if unique else jobs, scratch_file())
        except OSError as error:
            raise DropqueueError(printable(f"cannot read {name}: {error.strerror or error}")) from None
        except DropqueueError as error:
            raise DropqueueError(printable(f"{name}: {error}")) from None
        if found.count + notes.repeats == len(arguments):
            raise DropqueueError(printable("; ".join([f"no jobs in {name}", *notes.remarks()])))
        if arguments:
            notes.source = f"the arguments and {notes.source}"

    source = f" from {notes.source}" if notes.source else ""
    found.description = printable("; ".join([count(found.count, "job") + source, *notes.remarks()]))
    return found


def check_length(job: str, where: str) -> None:
    if len(job.encode(errors="replace")) > MAX_JOB_BYTES:
        raise DropqueueError(f"{where} is longer than the {MAX_JOB_BYTES:,} bytes that a job may have")


class Notes:
    """Where the jobs came from, and all that was left out."""

    _EXAMPLES = 5

    def __init__(self) -> None:
        self.source = ""
        self.repeats = 0
        self._counts: dict[tuple[str, str], int] = defaultdict(int)
        self._places: dict[tuple[str, str], list[str]] = defaultdict(list)

    def skip(self, noun: str, reason: str, place: str) -> None:
        self._counts[noun, reason] += 1
        if self._counts[noun, reason] <= self._EXAMPLES:
            self._places[noun, reason].append(place)

    def remarks(self) -> Iterator[str]:
        for (noun, reason), number in self._counts.items():
            places = ", ".join(self._places[noun, reason]) + (", ..." if number > self._EXAMPLES else "")
            yield f"skipped {count(number, noun)} {reason} ({places})"
        if self.repeats:
            yield f"skipped {count(self.repeats, 'repeat')}"


def _without_repeats(jobs: Iterable[Job], notes: Notes) -> Iterator[Job]:
    from hashlib import blake2s

    # Digests packed end to end take 20 MB for a million jobs; a set of the jobs takes over 100.
    buckets: dict[bytes, bytes] = {}
    for job in jobs:
        digest = blake2s(job[0].encode(errors="surrogatepass")).digest()
        key, mark = digest[:2], digest[2:14]
        bucket = buckets.get(key, b"")
        if mark in bucket:
            notes.repeats += 1
        else:
            buckets[key] = bucket + mark
            yield job
