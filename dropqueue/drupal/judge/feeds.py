"""Brings release data up to date from Drupal's release feed and from OSV."""

import datetime
import time
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from dropqueue.drupal.judge.advisories import PACKAGE, Record, advisory_id, merge_records
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.versions import branch_of, is_stable, major_of, version_key
from dropqueue.errors import DropqueueError
from dropqueue.fetch import FetchError, download
from dropqueue.text import mask

RELEASES_URL = "https://updates.drupal.org/release-history/drupal/current"
ADVISORIES_URL = "https://api.osv.dev/v1/query"
_TIMEOUT = 30
_LIMIT = 16 * 1024 * 1024
_MAX_PAGES = 20
_MAX_RELEASES = 10_000
_SUPPORT_TERM = datetime.timedelta(days=365)


class History(NamedTuple):
    releases: dict[str, datetime.date | None]
    insecure: set[str]
    supported: set[str]  # branches; empty where the feed does not say


class _Vulnerabilities(msgspec.Struct):
    vulns: list[Record] = []
    next_page_token: str | None = None


def refresh(
    data: ReleaseData, releases_url: str = RELEASES_URL, advisories_url: str = ADVISORIES_URL
) -> ReleaseData:
    """A copy of `data` as of today. Raises unless both feeds answer well."""
    history = read_history(_fetch("the release feed", releases_url))
    advisories = merge_records(data.advisories, _all_records(advisories_url))
    today = datetime.datetime.now(datetime.UTC).date()
    # A new release without a date came out no earlier than the data that lacks it.
    releases = {version: date or data.date for version, date in history.releases.items()} | data.releases
    return ReleaseData(
        date=today,
        fetched=time.time(),
        sources=list(dict.fromkeys([*data.sources, mask(releases_url), mask(advisories_url)])),
        releases={version: releases[version] for version in sorted(releases, key=version_key)},
        support_ends=_support_ends(data, releases, history.supported, today),
        advisories=advisories,
        insecure=sorted(history.insecure | (set(data.insecure) - set(history.releases)), key=version_key),
    )


def _fetch(name: str, url: str, query: object = None) -> bytes:
    try:
        return download(url, timeout=_TIMEOUT, limit=_LIMIT, json=query)
    except FetchError as error:
        raise DropqueueError(f"{name} could not be fetched: {error}") from None


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        raise ValueError("it has a DOCTYPE")  # whose entities could expand without bound


def read_history(text: bytes) -> History:
    try:
        project = ElementTree.fromstring(text.lstrip(), ElementTree.XMLParser(target=_NoEntities()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DropqueueError(f"the release feed is not the XML expected: {error}") from None
    if project.findtext("short_name", "").strip() != "drupal":
        raise DropqueueError("the release feed is not that of Drupal core")
    releases, insecure = {}, set()
    for release in project.iterfind("releases/release"):
        version = release.findtext("version", "").strip()
        published = release.findtext("status", "published").strip() == "published"
        if published and is_stable(version) and major_of(version) >= 6:
            releases[version] = _date(release.findtext("date", "").strip())
            if any(value.text == "Insecure" for value in release.iterfind("terms/term/value")):
                insecure.add(version)
    if not 0 < len(releases) <= _MAX_RELEASES:
        raise DropqueueError(f"the release feed lists {'too many' if releases else 'no'} releases")
    branches = {
        branch.strip().rstrip(".") for branch in project.findtext("supported_branches", "").split(",")
    }
    return History(releases, insecure, branches - {""})


def _date(seconds: str) -> datetime.date | None:
    if not (seconds.isascii() and seconds.isdigit() and len(seconds) <= 10):
        return None
    return datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).date()


def _support_ends(
    data: ReleaseData, releases: dict[str, datetime.date], supported: set[str], today: datetime.date
) -> dict[str, datetime.date | None]:
    """The feed lists the supported branches without dates. Support lasts a year, to the minor after next."""
    ends = dict(data.support_ends)
    newest = max(map(version_key, supported), default=())  # the feed cannot speak for branches beyond it
    for branch in dict.fromkeys(branch_of(version) for version in releases if major_of(version) >= 8):
        major, minor, *_ = version_key(branch)
        opened = releases.get(f"{branch}.0")
        end = ends.get(branch) or (opened and opened + _SUPPORT_TERM)
        ended = end is not None and end <= today
        if branch in supported or str(major) in supported:
            end = None if ended else end
        elif version_key(branch) < newest and not (ended and ends.get(branch)):
            end = min(releases.get(f"{major}.{minor + 2}.0", today), today)
        ends[branch] = end
    return ends


def _all_records(url: str) -> list[Record]:
    query: dict[str, object] = {"package": {"ecosystem": "Packagist", "name": PACKAGE}}
    records: list[Record] = []
    for _ in range(_MAX_PAGES):
        found, token = read_records(_fetch("the advisories", url, query))
        records += found
        if not token:
            break
        query["page_token"] = token
    else:
        raise DropqueueError(f"the advisories go on for more than {_MAX_PAGES} pages")
    if not any(map(advisory_id, records)):
        raise DropqueueError("the advisory feed lists no advisory of Drupal core")
    return records


def read_records(text: bytes) -> tuple[list[Record], str | None]:
    """One page of OSV's reply, or a plain list of records, and the token for the next page."""
    try:
        page = msgspec.json.decode(text, type=_Vulnerabilities | list[Record])
    except (ValueError, RecursionError) as error:
        raise DropqueueError(f"the advisories are not in the OSV format: {error}") from None
    return (page, None) if isinstance(page, list) else (page.vulns, page.next_page_token)
