import json
import time

import pytest

from demo_sites import Response, serve
from tests.judge.test_feeds import FIX, RELEASES
from tests.support.helpers import dropqueue, json_lines, report, until


@pytest.fixture
def feed(monkeypatch):
    """The demo sites, and feeds in which 30.0.2 is the newest release."""

    def answer(request):
        body = {"/releases": server.releases, "/query": json.dumps({"vulns": [FIX]}).encode()}.get(
            request.path
        )
        return None if body is None else Response(200, body, delay=server.delay)

    with serve(answer) as server:
        server.releases, server.delay = RELEASES, 0
        server.fetches = lambda: sum(request.path == "/releases" for request in server.requests)
        server.site = f"{server.url}/drupal-30.0.2/"
        monkeypatch.delenv("DROPQUEUE_OFFLINE")
        monkeypatch.setenv("DROPQUEUE_RELEASES_URL", f"{server.url}/releases")
        monkeypatch.setenv("DROPQUEUE_ADVISORIES_URL", f"{server.url}/query")
        yield server


def status_by_scan(feed, *arguments):
    return json_lines(dropqueue("scan", "--format", "jsonl", *arguments, feed.site).stdout)[0]["status"]


def test_scans_refresh_once_a_day_and_never_offline(feed):
    assert (status_by_scan(feed, "--offline"), feed.fetches()) == ("uncertain", 0)
    assert [status_by_scan(feed), status_by_scan(feed), feed.fetches()] == ["current", "current", 1]


def test_a_fleet_fetches_once_and_no_probe_waits_for_it(feed, queue, start_worker, tmp_path):
    feed.delay = 2
    queue.add([feed.site])
    for number in range(3):
        start_worker("--data-dir", tmp_path / str(number))
    until(lambda: queue.counts().done)
    assert not queue.shared("releases")
    until(lambda: queue.shared("releases"))
    [row] = report()
    assert (row["status"], row["data_date"], feed.fetches()) == (
        "current",
        time.strftime("%F", time.gmtime()),
        1,
    )


def test_update_forces_a_fetch_and_a_bad_reply_keeps_the_last_good_data(feed, redis_server):
    dropqueue("update")
    feed.releases = b"<html>down for maintenance</html>"
    assert len(dropqueue("update", status=2).stderr.splitlines()) == 1
    assert (status_by_scan(feed), feed.fetches()) == ("current", 2)
