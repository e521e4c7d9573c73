import pytest

from dropqueue.drupal.finding import Finding
from dropqueue.drupal.judge.release_store import ReleaseStore
from dropqueue.drupal.judge.verdict import judge
from tests.support.feeds import Feeds


@pytest.fixture
def feeds():
    with Feeds() as feeds:
        yield feeds


def test_an_advisory_makes_a_current_release_insecure(feeds, tmp_path):
    store, site = ReleaseStore(tmp_path, feeds.urls), Finding("drupal", releases=("11.4.5",))
    assert judge(site, store.update())["status"] == "current"
    feeds.advisory("SA-CORE-2040-001", introduced="11.4.0", fixed="11.4.6", risk="Critical")
    verdict = judge(site, store.update())
    assert (verdict["status"], verdict["risk"], verdict["upgrade_to"]) == ("insecure", "critical", "11.4.6")
