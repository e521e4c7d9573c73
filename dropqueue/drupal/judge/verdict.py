"""Judges a finding against release data: which releases it may be, and how outdated they are."""

import datetime
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from dropqueue.drupal.finding import Finding
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.versions import branch_of, is_stable, major_of, next_release, version_key, within
from dropqueue.text import count

STATUSES = ("current", "outdated", "unsupported", "insecure")  # best to worst
_DAY = 86_400
_EPOCH = datetime.date(1970, 1, 1)

_NO_VERDICT: dict[str, Any] = {
    "major": None,
    "candidates": (),
    "or_newer": False,
    "version": None,
    "best_case": None,
    "worst_case": None,
    "status": None,
    "releases_behind": None,
    "days_behind": None,
    "support_ends": None,
    "upgrade_to": None,
    "advisories": (),
    "possible_advisories": (),
}


class _Standing(NamedTuple):
    best: str
    worst: str
    advisories: frozenset[str]


def judge(finding: Finding, data: ReleaseData, today: datetime.date | None = None) -> dict[str, Any]:
    """A report's row for `finding`, from `outcome` to `error`."""
    verdict = _NO_VERDICT
    if finding.outcome == "drupal":
        today = today or datetime.datetime.now(datetime.UTC).date()
        probed = today if finding.probed is None else _EPOCH + datetime.timedelta(finding.probed // _DAY)
        verdict = _verdict(finding.major, tuple(finding.releases), tuple(finding.unseen), probed, data, today)
    row = {"outcome": finding.outcome, "url": finding.url, **verdict}
    for key in ("candidates", "advisories", "possible_advisories"):
        row[key] = list(row[key])
    row.update(evidence=list(finding.evidence), error=finding.error, redirected_to=finding.redirected_to)
    return row


@lru_cache(maxsize=2048)
def _verdict(
    major: int | None,
    releases: tuple[str, ...],
    unseen: tuple[tuple[str, str], ...],
    probed: datetime.date,
    data: ReleaseData,
    today: datetime.date,
) -> dict[str, Any]:
    candidates = _candidates(releases, unseen, probed, data)
    # Data from after the probe lists every release that the site could have run, bar vendors' builds of 7.
    or_newer = any(data.date <= probed or not candidates or major_of(first) == 7 for first, _ in unseen)
    standings = [_standing(version, data, today) for version in candidates]
    if or_newer:
        for first, _ in unseen:
            best, _, advisories = _standing(_first_unknown(first, data), data, today)
            standings.append(_Standing(best, best, advisories))
    if not candidates:
        standings.append(_Standing(STATUSES[0], STATUSES[-1], frozenset()))

    best = min((standing.best for standing in standings), key=STATUSES.index)
    worst = max((standing.worst for standing in standings), key=STATUSES.index)
    affecting = [standing.advisories for standing in standings]
    certain = frozenset.intersection(*affecting)
    majors = {major_of(version) for version in candidates}
    majors.update(major_of(first) for first, _ in unseen if or_newer)
    return {
        **_NO_VERDICT,
        "major": majors.pop() if len(majors) == 1 else None if majors else major,
        "candidates": candidates,
        "or_newer": or_newer,
        "version": candidates[0] if len(candidates) == 1 and not or_newer else None,
        "best_case": best,
        "worst_case": worst,
        "status": best if best == worst else "uncertain",
        **(_distance(candidates, data, today) if candidates else {}),
        "advisories": sorted(certain, key=_by_year),
        "possible_advisories": sorted(frozenset.union(*affecting) - certain, key=_by_year),
    }


def _candidates(
    releases: tuple[str, ...], unseen: tuple[tuple[str, str], ...], probed: datetime.date, data: ReleaseData
) -> list[str]:
    found: set[str] = set()
    for run in releases:
        first, _, last = run.partition("..")
        found.add(first)
        if last:
            found.add(last)
            found.update(version for version in data.releases if within(version, first, last))
    for first, below in unseen:
        found.update(v for v, date in data.releases.items() if date <= probed and within(v, first, below))
    return sorted(found, key=version_key)


def _first_unknown(version: str, data: ReleaseData) -> str:
    while version in data.releases:
        version = next_release(version)
    return version


@lru_cache(maxsize=4096)
def _standing(version: str, data: ReleaseData, today: datetime.date) -> _Standing:
    advisories = data.advisories_for(version)
    if advisories or version in data.insecure:
        return _Standing("insecure", "insecure", advisories)
    # Drupal's security team covers stable releases only.
    if not is_stable(version) or not data.is_supported(version, today):
        return _Standing("unsupported", "unsupported", advisories)
    if version_key(version) < version_key(_newest(data).get(branch_of(version), version)):
        return _Standing("outdated", "outdated", advisories)
    # Stale data, or data that lacks the release itself, may lack a later one too.
    sure = version in data.releases and not data.is_stale(today)
    return _Standing("current", "current" if sure else "outdated", advisories)


@lru_cache(maxsize=8)
def _newest(data: ReleaseData) -> dict[str, str]:
    """The newest release of each branch, oldest branch first."""
    return {branch_of(version): version for version in sorted(data.releases, key=version_key)}


def _distance(candidates: list[str], data: ReleaseData, today: datetime.date) -> dict[str, Any]:
    version = candidates[-1]
    target = _upgrade_target(version, data, today)
    missed = [
        date
        for later, date in data.releases.items()
        if major_of(later) == major_of(version)
        and version_key(version) < version_key(later) <= version_key(target)
    ]
    released = data.releases.get(version)
    ends = data.support_ends.get(branch_of(version))
    return {
        "releases_behind": len(missed),
        "days_behind": (max([released, *missed]) - released).days if released else None,
        "support_ends": ends.isoformat() if ends else None,
        "upgrade_to": target if target != candidates[0] else None,
    }


def _upgrade_target(version: str, data: ReleaseData, today: datetime.date) -> str:
    """The newest release of the same branch if that is supported, or else of the nearest supported major."""
    ahead = [newest for newest in _newest(data).values() if version_key(newest) >= version_key(version)]
    supported = [newest for newest in ahead if data.is_supported(newest, today)] or ahead[-1:] or [version]
    if branch_of(supported[0]) == branch_of(version):
        return supported[0]
    return [newest for newest in supported if major_of(newest) == major_of(supported[0])][-1]


def _by_year(advisory_id: str) -> str:
    return advisory_id.replace("CORE-", "")  # ids before 2009 have no CORE


def version_text(row: Mapping[str, Any]) -> str:
    """For example "7.56", "10.6.9 to 10.6.11" or "11.4.5 or newer"; empty where there is no answer."""
    candidates = row.get("candidates")
    if not candidates:
        return f"{row['major']}.x" if row.get("major") else ""
    if row.get("or_newer"):
        return f"{candidates[0]} or newer"
    return f"{candidates[0]} to {candidates[-1]}" if len(candidates) > 1 else str(candidates[0])


def summary(row: Mapping[str, Any]) -> str:
    """The answer in a few words, such as "Drupal 7.56, insecure, 47 releases behind"."""
    if row["outcome"] == "drupal":
        status = row["status"]
        if status == "uncertain":
            status = f"uncertain ({row['best_case']} to {row['worst_case']})"
        words = f"Drupal {version_text(row) or 'of unknown version'}, {status}"
        if row["releases_behind"]:
            words += f", {count(row['releases_behind'], 'release')} behind"
    elif row["outcome"] == "not-drupal":
        words = "not Drupal"
    else:
        words = f"{row['outcome']}: {row['error']}" if row["error"] else row["outcome"]
    return f"{words} (redirected to {row['redirected_to']})" if row.get("redirected_to") else words


def advisory_url(advisory_id: str) -> str:
    # Drupal.org has given its advisories lower-case addresses since 2018.
    recent = _by_year(advisory_id) >= "SA-2018"
    return f"https://www.drupal.org/{advisory_id.lower() if recent else advisory_id}"
