"""Advisory day through a running stack and its watcher, with feeds and a webhook in a container of ours."""

import pytest
import requests

from dropqueue.drupal.judge.statuses import Feed
from tests.stack.compose import PROGRAMS, checkout, running
from tests.support.docker import PYTHON_IMAGE
from tests.support.feeds import Feeds
from tests.support.helpers import ROOT, json_lines, until
from tests.support.inventories import write_lock

pytestmark = pytest.mark.slow

CORE, WEBFORM = "SA-CORE-2099-001", "SA-CONTRIB-2099-001"
LIST = """URL,Owner,Inventory
http://demo:8000/drupal-11.4.5/,Anna,
http://demo:8000/shop/drupal-10.6.15/,Béla,shop/composer.lock
http://demo:8000/drupal-10.6.15/,Cecil,
"""


@pytest.fixture
def feeds(tmp_path):
    """The feeds, with `publish()` to show their present state to the stack."""

    def publish():
        for feed in Feed:
            (tmp_path / "feeds/new").write_bytes(feeds.body(feed))
            (tmp_path / "feeds/new").replace(tmp_path / "feeds" / feed)

    (tmp_path / "feeds").mkdir()
    with Feeds() as feeds:
        feeds.publish = publish
        publish()
        yield feeds


@pytest.fixture
def stack(images, feeds, tmp_path):
    settings = {"COMPOSE_PROFILES": "demo", "DROPQUEUE_NOTIFY": "json://outside:8000/hook"}
    settings |= {f"DROPQUEUE_{feed.name}_URL": f"http://outside:8000/{feed}" for feed in Feed}
    outside = {
        "image": PYTHON_IMAGE,
        "init": True,
        "command": ["python3", "/outside.py"],
        "volumes": [f"{ROOT}/tests/stack/outside.py:/outside.py:ro", "./feeds:/feeds:ro"],
    }
    checkout(tmp_path, images, settings, outside=outside)
    (tmp_path / "lists/sites.csv").write_text(LIST)
    write_lock(tmp_path / "lists/shop/composer.lock", "10.6.15", webform="6.9.0")
    with running(PROGRAMS[-1], tmp_path, DROPQUEUE_OFFLINE="0") as stack:
        stack("up", "-d", "outside", "demo")
        stack("up", "-d")
        yield stack


def statuses(rows):
    return [(row["status"] == "insecure", row["advisories"]) for row in rows]


def test_a_running_stack_learns_of_an_advisory_by_itself(stack, feeds):
    def scan():
        stack.monitor("add.py", "-f", "/lists/sites.csv")
        stack.monitor("dropqueue", "status", "--wait")

    scan()
    before = stack.rows("--fail-on", "insecure")
    assert statuses(before) == [(False, [])] * 3
    assert [row["modules_checked"] for row in before] == [False, True, False]
    stack.monitor("dropqueue", "report", "-o", "before.jsonl")
    stack.monitor("dropqueue", "reset")

    feeds.release("11.4.6", "Security update")
    feeds.advisory(CORE, introduced="11.4.0", fixed="11.4.6")
    feeds.advisory(WEBFORM, project="webform", fixed="6.9.1")
    feeds.publish()

    # A report asks the feeds unless the fleet has done so in the last minute.
    after = [(True, [CORE]), (True, [WEBFORM]), (False, [])]
    until(lambda: statuses(stack.rows()) == after, 120, pause=5)
    assert statuses(stack.rows("--from", "before.jsonl")) == after
    stack.monitor("dropqueue", "report", "--fail-on", "insecure", status=1)
    page = f"http://{stack('port', 'monitor', '8080').strip()}"
    until(lambda: statuses(json_lines(requests.get(f"{page}/report.jsonl").text)) == after, pause=1)
    scan()
    for old in ("1", "before.jsonl"):
        changes = stack.monitor("dropqueue", "diff", old, "2", "--format", "jsonl")
        assert CORE in changes and WEBFORM in changes
