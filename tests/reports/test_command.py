"""`report` as users type it."""

import pytest

from tests.reports.samples import drupal, save
from tests.support.helpers import dropqueue

pytestmark = pytest.mark.slow


@pytest.fixture
def report(tmp_path):
    entries = [
        drupal(f"s{n}", "7.56", columns={"Owner": name}) for n, name in enumerate(["Ann", "Bob", "ann"])
    ]
    save(entries, tmp_path / "saved.jsonl")
    return lambda *options, **more: dropqueue(
        "report", "--from", "saved.jsonl", *options, cwd=tmp_path, **more
    )


def test_one_command_writes_each_owners_file_and_the_whole(report, tmp_path):
    report("--split-by", "owner", "-o", "out/{}.html", "-o", "all.xlsx", "--title", "Sites of {}")
    assert sorted(path.name for path in tmp_path.rglob("*.*ml")) == ["Ann.html", "Bob.html"]
    assert "<title>Sites of Ann, " in (tmp_path / "out/Ann.html").read_text()
    assert (tmp_path / "all.xlsx").read_bytes().startswith(b"PK")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-o", "out/"), "is a folder"),
        (("-o", "a.csv", "-o", "saved.jsonl"), "would overwrite the input"),
        (("-o", "a.csv", "--columns", "Ownr"), "no column 'Ownr'; it has Owner"),
        (("-o", "a.csv", "--fail-on", "grave"), "unknown status 'grave'"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(options, message, report, tmp_path):
    assert message in report(*options, status=2).stderr
    assert [path.name for path in tmp_path.iterdir() if path.name != "data"] == ["saved.jsonl"]


def test_a_risk_may_be_typed_in_drupals_words(report):
    report("--fail-on", "Highly critical", status=1)
