"""Reads Drupal's security advisories from records in the OSV format."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from dropqueue.drupal.judge.releases import Ranges
from dropqueue.drupal.versions import NO_END, is_version, major_of, next_release, version_key

PACKAGE = "drupal/core"
_OWN_ID = re.compile(r"(?:DRUPAL|SA)-(?:SA-)?CORE-(\d{4}-\d{3})", re.ASCII | re.IGNORECASE)
# One alternative of a constraint such as ">=7.0 <7.58 || >= 8.0.0 <8.3.9".
_CLAUSE = re.compile(r"(?:>=([\d.]{1,11}),?)?<([\d.]{1,11})", re.ASCII)


class _Range(msgspec.Struct):
    type: str = "ECOSYSTEM"
    events: list[dict[str, str]] | None = None


class _Affected(msgspec.Struct):
    package: dict[str, Any] | None = None
    ranges: list[_Range] | None = None
    versions: list[str] | None = None
    database_specific: dict[str, Any] | None = None


class _Reference(msgspec.Struct):
    url: str = ""


class Record(msgspec.Struct):
    id: str
    withdrawn: str | None = None
    aliases: list[str] | None = None
    affected: list[_Affected] | None = None
    references: list[_Reference] | None = None


def merge_records(known: dict[str, Ranges], records: Iterable[Record]) -> dict[str, Ranges]:
    """`known`, brought up to date.

    Drupal's own records have the last word. Other databases describe the same faults again under ids
    of their own, so theirs count only for an advisory that is otherwise missing.
    """
    own: dict[str, Ranges] = {}
    copies: dict[str, Ranges] = {}
    withdrawn = set()
    for record in records:
        name, ranges = advisory_id(record), list(_ranges(record))
        is_own = _OWN_ID.fullmatch(record.id)
        if record.withdrawn:
            withdrawn.add(name if is_own else None)
        elif name and ranges:
            (own if is_own else copies).setdefault(name, []).extend(ranges)
    for name, ranges in own.items():
        # OSV leaves Drupal 6 and 7 out of most records.
        if all(major_of(first) >= 8 for first, _ in ranges):
            ranges += [pair for pair in known.get(name, []) if major_of(pair[0]) < 8]
    merged = copies | known | own
    return {name: tidy(merged[name]) for name in sorted(merged) if name not in withdrawn}


def tidy(ranges: Ranges) -> Ranges:
    """`ranges` in order, with those that touch or overlap joined."""
    joined: Ranges = []
    for first, fixed in sorted(ranges, key=lambda pair: version_key(pair[0])):
        if joined and version_key(first) <= version_key(joined[-1][1]):
            joined[-1] = (joined[-1][0], max(fixed, joined[-1][1], key=version_key))
        else:
            joined.append((first, fixed))
    return joined


def advisory_id(record: Record) -> str | None:
    """The SA-CORE id that `record` has or points to."""
    links = (reference.url for reference in record.references or ())
    for text in (record.id, *(record.aliases or ()), *links):
        if match := _OWN_ID.search(text):
            return f"SA-CORE-{match[1]}"
    return None


def _ranges(record: Record) -> Iterator[tuple[str, str]]:
    for affected in record.affected or ():
        if (affected.package or {}).get("name", PACKAGE) not in (PACKAGE, "drupal/drupal"):
            continue
        pairs = [pair for one in affected.ranges or () if one.type != "GIT" for pair in _events(one)]
        pairs = pairs or [(version, next_release(version)) for version in affected.versions or ()]
        # Only the constraint keeps Drupal 7.
        constraint = str((affected.database_specific or {}).get("affected_versions", ""))
        clauses = (_CLAUSE.fullmatch(clause) for clause in constraint.replace(" ", "").split("||"))
        pairs += [(match[1] or "0", match[2]) for match in clauses if match]
        for first, fixed in pairs:
            if first == "0":
                # "Every version" means the package's, and drupal/core starts at 8.
                first = "7.0" if major_of(fixed) == 7 else "8.0.0"
            if is_version(first) and is_version(fixed) and version_key(first) < version_key(fixed):
                yield first, fixed


def _events(span: _Range) -> Iterator[tuple[str, str]]:
    first = None
    for event in span.events or ():
        first = event.get("introduced", first)
        last = event.get("last_affected")
        fixed = event.get("fixed") or (last and next_release(last))
        if first is not None and fixed:
            yield first, fixed
            first = None
    if first is not None:
        yield first, NO_END
