"""The digests of Drupal's scripts and style sheets in every release, and which file to ask for next.

A set of releases is an int, with one bit for each release in the table's order.
"""

import datetime
import hashlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import msgspec

from dropqueue.drupal.versions import branch_of, next_release, within
from dropqueue.errors import DropqueueError

FORMAT = 1
BUNDLED = Path(__file__).parent / "data" / "fingerprints.json"
ABSENT = "-"
# Packages up to 7.0 were made by CVS, which wrote a revision and a date into each file's first line.
_CVS_KEYWORD = re.compile(rb"\$Id:[^$\n]{0,200}\$")


class Stored(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    date: datetime.date  # of the newest release
    releases: list[str]  # oldest first
    # Where releases may yet appear: the newest release so far, and the range (first, below) after it.
    frontier: list[tuple[str, str, str]]
    # By path, best first: the size in kB, then "INDEX:DIGEST" for each release at which the file changes.
    files: dict[str, str]


def digest(content: bytes) -> str:
    if b"$Id:" in content[:200]:
        content = _CVS_KEYWORD.sub(b"$Id$", content, count=1)
    return hashlib.sha256(content.replace(b"\r", b"")).hexdigest()[:10]


def after(releases: int) -> int:
    """Every release that is later than all of `releases`."""
    return -(1 << releases.bit_length())


def at_least(releases: int) -> int:
    """Every release from the first of `releases` on."""
    return -(releases & -releases)


@dataclass(frozen=True, eq=False, slots=True)
class File:
    path: str
    folder: str
    kind: str  # .js or .css
    kilobytes: int
    variants: dict[str, int]  # the releases that have each digest
    present: int

    def alike(self, releases: int) -> int:
        """Every release whose copy is the same as that of one of `releases`."""
        return sum(holders for holders in self.variants.values() if holders & releases)


class Fingerprints:
    def __init__(self, stored: Stored) -> None:
        if stored.format != FORMAT:
            raise DropqueueError(
                f"the fingerprints have format {stored.format}; this dropqueue reads {FORMAT}"
            )
        self.releases = stored.releases
        self.bits = {version: 1 << index for index, version in enumerate(stored.releases)}
        self.frontier = [(self.bits[newest], (first, below)) for newest, first, below in stored.frontier]
        # The releases of branches that may still get more.
        self.recent = 0
        for newest, _, _ in stored.frontier:
            self.recent |= self._between(branch_of(newest), next_release(newest))
        self.files = {path: self._file(path, line) for path, line in stored.files.items()}
        # Sites on one release take the same steps, so each answer is worked out once.
        self.between = lru_cache(256)(self._between)
        self.runs = lru_cache(1024)(self._runs)
        self.best_split = lru_cache(2048)(self._best_split)
        self.best_check = lru_cache(2048)(self._best_check)
        self.neighbour = lru_cache(256)(self._neighbour)

    def _file(self, path: str, line: str) -> File:
        kilobytes, *changes = line.split()
        variants: dict[str, int] = {}
        end = 1 << len(self.releases)
        for change in reversed(changes):
            index, _, name = change.partition(":")
            start = 1 << int(index)
            if name != ABSENT:
                variants[name] = variants.get(name, 0) | end - start
            end = start
        folder, kind = path.rpartition("/")[0], path[path.rindex(".") :]
        return File(path, folder, kind, int(kilobytes), variants, sum(variants.values()))

    def _between(self, first: str, below: str) -> int:
        return sum(bit for version, bit in self.bits.items() if within(version, first, below))

    def _runs(self, releases: int) -> tuple[str, ...]:
        """`releases` as a Finding keeps them."""
        runs = []
        for (_, held), group in groupby(self.bits, lambda v: (branch_of(v), bool(self.bits[v] & releases))):
            if held:
                first, *rest = group
                runs.append(f"{first}..{rest[-1]}" if rest else first)
        return tuple(runs)

    def describe(self, releases: int) -> str:
        first = self.releases[(releases & -releases).bit_length() - 1]
        last = self.releases[releases.bit_length() - 1]
        return first if first == last else f"{first} to {last}"

    def _usable(self, avoid: frozenset[str]) -> Iterator[File]:
        return (file for file in self.files.values() if avoid.isdisjoint((file.path, file.folder, file.kind)))

    def _best_split(self, releases: int, avoid: frozenset[str]) -> File | None:
        """The file that is expected to leave the fewest of `releases`; None if no file tells any apart.

        A file that all of them have comes first: a 404 says little, and a file left behind by an update lies.
        """
        total = releases.bit_count()
        best, lowest = None, (3, 0.0)
        for file in self._usable(avoid):
            lacking = releases & ~file.present
            if lacking == releases or (lacking and lowest[0] == 0):
                continue
            left = lacking.bit_count() ** 2
            for holders in file.variants.values():
                left += (holders & releases).bit_count() ** 2
            if left < total**2:
                rank = 0 if not lacking else 1 if self.neighbour(file.folder, lacking) else 2
                cost = (rank, left * (1 + file.kilobytes / 400))
                if cost < lowest:
                    best, lowest = file, cost
        return best

    def _best_check(self, releases: int, rivals: int, avoid: frozenset[str]) -> File | None:
        """The file that tells the most `rivals` from `releases`, all of which have it or else lack it."""
        best, highest = None, (False, 0.0)
        for file in self._usable(avoid):
            having = file.present & releases
            told = rivals & (~file.alike(releases) if having else file.present)
            if told and having in (0, releases):
                worth = (bool(having), told.bit_count() / (1 + file.kilobytes / 400))
                if worth > highest:
                    best, highest = file, worth
        return best

    def _neighbour(self, folder: str, releases: int) -> File | None:
        """A file of `folder` that all `releases` have."""
        found = (f for f in self.files.values() if f.folder == folder and f.present & releases == releases)
        return min(found, key=lambda file: file.kilobytes, default=None)


_loading = threading.Lock()


def bundled() -> Fingerprints:
    with _loading:  # a worker's threads all start at once
        return _load()


@cache
def _load() -> Fingerprints:
    return Fingerprints(msgspec.json.decode(BUNDLED.read_bytes(), type=Stored))
