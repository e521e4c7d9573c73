"""Drupal's version numbers: 7.56, 10.3.1, 11.0.0-rc1, 12.0-dev."""

import re
from functools import lru_cache

_VERSION = re.compile(
    r"(\d{1,3})(?:\.(\d{1,3}))?(?:\.(\d{1,3}))?(?:-(dev|alpha|beta|rc)-?(\d{0,3}))?", re.ASCII | re.IGNORECASE
)
_STAGES = {"dev": -4, "alpha": -3, "beta": -2, "rc": -1, "": 0}


def is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def version_key(version: str) -> tuple[int, ...]:
    """For ordering: major, minor, patch, stage (0 when stable), number. Other text sorts first."""
    match = _VERSION.fullmatch(version)
    if not match:
        return (0, 0, 0, -5, 0)
    major, minor, patch, stage, number = match.groups("")
    return (int(major), int(minor or 0), int(patch or 0), _STAGES[stage.lower()], int(number or 0))


def major_of(version: str) -> int:
    return version_key(version)[0]


def is_stable(version: str) -> bool:
    return version_key(version)[3] == 0


def branch_of(version: str) -> str:
    """The line that gets patch releases: "7" for 7.56, "10.3" for 10.3.1."""
    major, minor, *_ = version_key(version)
    return f"{major}.{minor}" if major >= 8 else str(major)


def next_release(version: str) -> str:
    """The number that the following release of the same branch would have."""
    major, minor, patch, *_ = version_key(version)
    return f"{major}.{minor}.{patch + 1}" if major >= 8 else f"{major}.{minor + 1}"


def within(version: str, first: str, below: str) -> bool:
    """Whether first <= version < below. A pre-release counts as part of the range that its release opens."""
    key = version_key(version)
    if below.endswith(".0") or "." not in below:
        # The range ends where a new branch starts, and that branch's pre-releases lie beyond it.
        return version_key(first)[:3] <= key[:3] < version_key(below)[:3]
    return version_key(first)[:3] <= key[:3] and key < version_key(below)


# The upper end of a range that has none.
NO_END = "999"
