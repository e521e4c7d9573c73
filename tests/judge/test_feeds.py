import datetime
import json
import time

import pytest

from demo.server import Response, Server
from dropqueue.drupal.finding import Finding
from dropqueue.drupal.judge.feeds import refresh
from dropqueue.drupal.judge.verdict import judge
from dropqueue.errors import DropqueueError


def days_ago(days):
    return datetime.datetime.fromtimestamp(time.time() - days * 86_400, datetime.UTC).date()


def release(version, age=30, kind="Bug fixes", status="published"):
    date = "" if age is None else f"<date>{int(time.time()) - age * 86_400}</date>"
    terms = f"<terms><term><name>Release type</name><value>{kind}</value></term></terms>"
    return f"<release><version>{version}</version><status>{status}</status>{date}{terms}</release>"


def history(*releases, supported="30.0."):
    branches = f"<supported_branches>{supported}</supported_branches>" if supported else ""
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<project xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<short_name>drupal</short_name>{branches}<releases>{''.join(releases)}</releases></project>"
    ).encode()


def record(name, *events, constraint="", **fields):
    affected = {
        "package": {"ecosystem": "Packagist", "name": "drupal/core"},
        "ranges": [{"type": "ECOSYSTEM", "events": [dict([event.split()]) for event in events]}],
        "database_specific": {"affected_versions": constraint},
    }
    return {"id": name, "affected": [affected], **fields}


FIX = record("DRUPAL-CORE-2040-001", "introduced 0", "fixed 30.0.1", constraint="<30.0.1")
RELEASES = history(release("30.0.2"), release("30.0.1", 40), release("30.0.0", 50))


def refreshed(data, releases=RELEASES, pages=([FIX],)):
    def feeds(request):
        if request.path == "/releases":
            return releases if isinstance(releases, Response) else Response(200, releases)
        query = json.loads(request.body)
        assert (request.method, query["package"]["name"]) == ("POST", "drupal/core")
        number = int(query.get("page_token", 0))
        if isinstance(pages[number], Response):
            return pages[number]
        more = {"next_page_token": str(number + 1)} if number + 1 < len(pages) else {}
        return Response(200, json.dumps({"vulns": pages[number], **more}).encode())

    with Server(feeds) as server:
        return refresh(data, f"{server.url}/releases", f"{server.url}/v1/query")


def row_of(version, data):
    return judge(Finding("drupal", releases=(version,)), data)


def test_new_releases_and_advisories_are_added_to_the_old(data):
    before = data.to_json()
    fresh = refreshed(data)
    statuses = [row_of(version, fresh)["status"] for version in ("30.0.2", "30.0.1", "30.0.0", "7.56")]
    assert statuses == ["current", "outdated", "insecure", "insecure"]
    assert (fresh.date, fresh.releases["30.0.1"]) == (days_ago(0), days_ago(40))
    assert fresh.fetched > data.fetched
    assert data.to_json() == before


def test_an_advisory_from_zero_does_not_reach_drupal_7(data):
    fresh = refreshed(data)
    assert "SA-CORE-2040-001" in row_of("8.0.0", fresh)["advisories"]
    assert row_of("7.103", fresh)["status"] == "unsupported"


def test_drupal_7_is_read_from_the_constraint_or_kept_from_before(data):
    both = record(
        "DRUPAL-CORE-2040-002", "introduced 8.0.0", "fixed 9.0.1", constraint="<7.96.0 || >= 8.0 <9.0.1"
    )
    stripped = record("DRUPAL-CORE-2018-002", "introduced 8.0.0", "fixed 8.3.9")
    fresh = refreshed(data, pages=([both, stripped],))
    assert {"SA-CORE-2040-002", "SA-CORE-2018-002"} <= set(row_of("7.56", fresh)["advisories"])
    assert "SA-CORE-2040-002" not in row_of("7.96", fresh)["advisories"]


def test_every_page_is_read_and_copies_in_other_databases_count_once(data):
    def copy(number, *events):
        link = {"type": "WEB", "url": f"https://www.drupal.org/sa-core-2040-{number}"}
        return record(f"GHSA-aaaa-bbbb-c{number}", *events, references=[link])

    unrelated = record("GHSA-no-advisory", "introduced 0")
    pages = (
        [copy("001", "introduced 0"), unrelated],
        [],
        [FIX, copy("003", "introduced 0", "last_affected 30.0.1")],
    )
    fresh = refreshed(data, pages=pages)
    assert row_of("30.0.0", fresh)["advisories"] == ["SA-CORE-2040-001", "SA-CORE-2040-003"]
    assert row_of("30.0.1", fresh)["advisories"] == ["SA-CORE-2040-003"]
    assert row_of("30.0.2", fresh)["advisories"] == []


def test_a_withdrawn_advisory_is_dropped(data):
    again = refreshed(refreshed(data), pages=([FIX | {"withdrawn": "2040-01-01T00:00:00Z"}],))
    assert row_of("30.0.0", again)["advisories"] == []


def test_only_published_stable_releases_count_and_the_insecure_mark_is_believed(data):
    feed = history(
        release("30.0.x-dev"),
        release("30.1.0-rc1"),
        release("30.0.4", status="unpublished"),
        release("30.0.3", age=None),
        release("30.0.2", kind="Insecure"),
    )
    fresh = refreshed(data, feed)
    assert set(fresh.releases) - set(data.releases) == {"30.0.2", "30.0.3"}
    assert [row_of(version, fresh)["status"] for version in ("30.0.3", "30.0.2")] == ["current", "insecure"]


def test_branches_that_only_the_feed_knows_get_support_dates(data):
    minors = [release("30.3.0", 10), release("30.2.0", 400), release("30.1.0", 500), release("30.0.0", 600)]
    fresh = refreshed(data, history(*minors, supported="30.2.,30.3."))
    rows = [row_of(f"30.{minor}.0", fresh) for minor in (3, 2, 1)]
    assert [row["status"] for row in rows] == ["current", "current", "unsupported"]
    assert [row["support_ends"] for row in rows] == [str(days_ago(10 - 365)), None, str(days_ago(10))]


def test_the_feed_overrules_a_bundled_support_date(data):
    fresh = refreshed(data, history(release("30.0.0"), supported="9.5.,30.0."))
    assert fresh.is_supported("9.5.11", fresh.date)
    assert not any(fresh.is_supported(version, fresh.date) for version in data.releases if version[0] != "9")
    assert fresh.support_ends["9.4"] == data.support_ends["9.4"]


@pytest.mark.parametrize("supported", ["", "8.9."])
def test_a_feed_that_says_nothing_of_a_branch_leaves_its_date_alone(data, supported):
    fresh = refreshed(data, history(release("8.9.20"), supported=supported))
    assert fresh.support_ends["11.4"] == data.support_ends["11.4"]


@pytest.mark.parametrize(
    "reply",
    [
        Response(500),
        b"",
        b"<html><body>Sign in to the network</body></html>",
        b"<error>No release history was found.</error>",
        history(),
        RELEASES[:-20],
        RELEASES.replace(b"utf-8", b"no-such-charset"),
        RELEASES.replace(b"<project", b'<!DOCTYPE project [<!ENTITY a "b">]><project'),
    ],
)
def test_a_bad_release_feed_is_an_error(data, reply):
    with pytest.raises(DropqueueError, match="release feed"):
        refreshed(data, reply)


@pytest.mark.parametrize(
    "pages",
    [
        ([],),
        (Response(200, b"{}"),),
        (Response(200, b"<html>"),),
        (Response(200, b'{"vulns": [{"id": 7}]}'),),
        ([FIX], Response(503)),
        ([FIX],) * 30,
    ],
)
def test_bad_or_missing_advisories_are_an_error(data, pages):
    with pytest.raises(DropqueueError, match="advisor"):
        refreshed(data, pages=pages)
