"""Release dates, support dates and security advisories, as of one day."""

import datetime
from pathlib import Path
from typing import Self

import msgspec

from dropqueue.drupal.versions import branch_of, is_version, version_key, within
from dropqueue.errors import DropqueueError

FORMAT = 1
BUNDLED = Path(__file__).parent / "data" / "releases.json"
FRESH_DAYS = 7

# The affected versions of an advisory: pairs of the first affected and the first fixed.
Ranges = list[tuple[str, str]]


class _Header(msgspec.Struct):
    format: int


# Compared and hashed by identity, so that verdicts can be cached for each copy.
class ReleaseData(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    format: int = FORMAT
    date: datetime.date
    fetched: float  # Unix time; the newest of several copies wins
    sources: list[str] = []
    releases: dict[str, datetime.date]
    # The first day without security support, by branch. None: supported, with no end known.
    support_ends: dict[str, datetime.date | None]
    advisories: dict[str, Ranges]
    # Releases that Drupal's feed marks as insecure, which it may do before OSV has the advisory.
    insecure: list[str] = []

    __hash__ = object.__hash__

    @classmethod
    def bundled(cls) -> Self:
        return cls.from_json(BUNDLED.read_bytes())

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        try:
            found = msgspec.json.decode(text, type=_Header).format
            if found != FORMAT:
                raise DropqueueError(f"the release data has format {found}; this dropqueue reads {FORMAT}")
            data = msgspec.json.decode(text, type=cls)
        except (ValueError, RecursionError) as error:
            raise DropqueueError(f"the release data is damaged: {error}") from None
        if not data.releases or not all(map(is_version, data.releases)):
            raise DropqueueError("the release data is damaged: its list of releases is empty or wrong")
        return data

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    def is_stale(self, today: datetime.date) -> bool:
        return (today - self.date).days > FRESH_DAYS

    def is_supported(self, version: str, today: datetime.date) -> bool:
        branch = branch_of(version)
        if branch in self.support_ends:
            end = self.support_ends[branch]
            return end is None or today < end
        # A branch that the data lacks is either newer than the data or older than Drupal 6.
        return version_key(version)[0] >= 8

    def advisories_for(self, version: str) -> frozenset[str]:
        return frozenset(
            name
            for name, ranges in self.advisories.items()
            if any(within(version, first, fixed) for first, fixed in ranges)
        )
