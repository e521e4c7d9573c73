import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropqueue.drupal.versions import version_key
from dropqueue.errors import DropqueueError
from dropqueue.reports import FORMATS
from dropqueue.reports.changes import changes, sites
from dropqueue.reports.diff import write_diff
from dropqueue.reports.formats.saved import read_rows
from dropqueue.reports.output import write_report
from dropqueue.reports.rows import rows
from tests.reports.samples import DATA, HOSTILE, drupal, entry, json_lines, one_of_each, save, site

DOWN = site("a", "unreachable", error="it timed out")
OTHER = site("a", "not-drupal")
OPEN_11 = drupal("a", "11.4.5", unseen=(("11.4.6", "999"),))
OPEN_10 = drupal("a", "10.6.11", unseen=(("10.6.12", "11.0.0"),))


def at(*releases, **fields):
    return drupal("a", *releases, **fields)


def change(old, new):
    return changes(*(sites(rows([job], DATA))["a"] for job in (old, new)))


@pytest.fixture
def diff(capsys):
    def changed(old, new):
        write_diff(rows(old, DATA), rows(new, DATA), format="jsonl")
        return [(row["job"], *row["changes"]) for row in json_lines(capsys.readouterr().out)]

    return changed


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (at("7.56"), at("7.56"), []),
        (at("7.99"), at("7.100"), ["upgraded"]),
        (at("10.6.9..10.6.10"), at("10.6.11"), ["upgraded"]),
        (at("10.6.10"), at("10.6.9"), ["newly-insecure", "downgraded"]),
        (at("11.4.5"), at("7.100"), ["newly-unsupported", "downgraded"]),
        (at("10.6.9..10.6.11"), at("10.6.11"), []),
        (at("10.6.9..10.6.10"), at("10.6.10..10.6.11"), []),
        (at("10.6.9..10.6.11"), at("10.6.9"), ["newly-insecure"]),
        (at("10.6.11"), at("10.6.9..10.6.11"), ["newly-maybe-insecure"]),
        (at("10.6.10", "11.4.3"), at("10.6.11", "11.4.5"), ["changed-version"]),
        (OPEN_11, at("11.4.7"), []),
        (OPEN_11, at("12.0.0"), []),
        (at("11.4.7"), OPEN_11, []),
        (at("11.4.4"), OPEN_11, ["upgraded"]),
        (OPEN_11, at("11.4.4"), ["downgraded"]),
        (OPEN_10, at("10.6.12"), []),
        (OPEN_10, at("11.4.5"), ["upgraded"]),
        (at(major=7), at("11.4.5"), ["upgraded"]),
        (at(major=11), at("11.4.5"), []),
        (at(), at("11.4.5"), []),
        (OTHER, at("11.4.5"), ["newly-drupal"]),
        (OTHER, at("7.56"), ["newly-insecure", "newly-drupal"]),
        (at("7.56"), OTHER, ["no-longer-drupal"]),
        (at("7.56"), at("11.4.5", redirected_to="b"), ["redirected"]),
        (at("7.56"), DOWN, ["gone-dark"]),
        (OTHER, site("a", "blocked"), ["gone-dark"]),
        (at("7.56"), entry("a", state="Pending"), ["not-checked"]),
        (at("7.56"), entry("a"), ["not-checked"]),
        (DOWN, at("7.56"), ["back"]),
        (DOWN, DOWN, []),
    ],
)
def test_only_what_both_answers_prove_is_claimed(old, new, expected):
    assert change(old, new) == expected


RANGES = st.lists(st.sampled_from(list(DATA.releases)), min_size=1, max_size=3)


@given(RANGES, RANGES)
def test_an_upgrade_holds_for_every_release_that_fits(old, new):
    found = change(at(*old), at(*new))
    assert ("upgraded" in found) == all(version_key(a) < version_key(b) for a in old for b in new)
    assert ("downgraded" in found) == all(version_key(a) > version_key(b) for a in old for b in new)


@pytest.mark.parametrize("job", ["Example.ORG", "https://example.org/", "http://u:p@example.org:80", "www.x"])
def test_a_site_is_matched_however_it_was_typed_or_by_where_it_answered(job, diff):
    new = drupal(job, "7.99", url="https://example.org/" if job == "www.x" else None)
    assert [found[1:] for found in diff([drupal("example.org", "7.56")], [new])] == [("upgraded",)]


def test_different_sites_are_not_confused(diff):
    jobs = {"http://a/": "7.56", "https://a/": "11.4.5", "a:8080": "7.99", "a/b": "10.6.11"}
    same = [drupal(job, version, url=None) for job, version in jobs.items()]
    moved = {"url": "https://portal/", "redirected_to": "portal"}
    old, new = [*same, drupal("x", "7.56", **moved)], [drupal("y", "7.99", **moved), *reversed(same)]
    assert diff(old, new) == [("y", "added"), ("x", "removed")]


def test_a_repeated_site_counts_once_by_its_latest_answer(diff):
    old = [at("7.56"), at("7.56"), DOWN]
    new = [site("a", "unreachable", finished=30), at("7.99", finished=20), at("7.56", finished=10)]
    assert diff(old, new) == [("a", "upgraded")]


def test_the_table_lists_each_change_with_both_answers(capsys):
    write_diff(rows([at("7.56"), drupal("b", "7.56")], DATA), rows([DOWN, drupal("b", "11.4.5")], DATA))
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "Gone dark (1)",
        "a  7.56 insecure -> unreachable",
        "    it timed out",
        "",
        "Upgraded (1)",
        "b  7.56 insecure -> 11.4.5 current",
        "",
        "2 of 2 sites changed: 1 gone dark, 1 upgraded",
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_of_a_diff_is_dated_and_inert(format, capsys):
    old, new = ([drupal(HOSTILE, version, columns={"=a": "=b"})] for version in ("7.50", "7.100"))
    write_diff(rows(old, DATA), rows(new, DATA), format=format)
    text = capsys.readouterr().out
    assert "upgraded" in text
    assert DATA.date.isoformat() in text
    assert not set(text) & set("\x1b\x9b\u202e")
    if format == "html":
        assert "<img" not in text
    if format == "csv":
        (row,) = csv.DictReader(io.StringIO(text))
        assert (row["new_version"], row["'=a"]) == ("7.100\t", "'=b")


def test_a_batch_of_scripts_has_nothing_to_compare():
    with pytest.raises(DropqueueError, match="new report has no probed sites"):
        write_diff(rows([DOWN], DATA), rows([entry("a", "function", 1)], DATA))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_report_reads_back_however_it_was_saved_again(name, encoding, tmp_path):
    entries = [*one_of_each(), drupal("bücher\u2028", "7.56")]
    save(entries, tmp_path / name)
    text = (tmp_path / name).read_text()
    if name == "a.json":
        text = json.dumps(json.loads(text), indent=2)
    (tmp_path / name).write_text(f"\n{text}\n", encoding, newline="\r\n")
    assert list(read_rows(tmp_path / name)) == list(rows(entries, DATA))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: good.replace(b'"format":1', b'"format":2'), "has report format 2"),
        (lambda good: good[:-30], "cut short after row 14"),
        (lambda good: good.replace(b'["7.56"]', b"[7.56]"), "damaged in row 15"),
        (lambda good: b"", "has no rows"),
        (lambda good: b"id,job\r\n", "not a whole report saved as JSON"),
        (lambda good: b"\x89PNG\xff", "not a whole report saved as JSON"),
        (lambda good: b"[" * 100_000, "not a whole report saved as JSON"),
        (lambda good: b'{"name": "x"}', "not a dropqueue report"),
        (lambda good: b"[1]", "not a dropqueue report"),
    ],
)
def test_a_file_that_is_no_report_is_refused_with_the_cause(damage, message, tmp_path):
    path = tmp_path / "a.jsonl"
    save(one_of_each(), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DropqueueError, match=message):
        list(read_rows(path))


@pytest.mark.parametrize("format", ["table", "csv", "html"])
@pytest.mark.parametrize("job", [drupal("a", "7.56"), entry("a", "script"), entry("a", "function")])
def test_a_row_with_a_key_deleted_or_retyped_is_reported_or_refused(job, format, tmp_path):
    saved, out = tmp_path / "a.jsonl", tmp_path / "out"
    [good] = rows([job], DATA)
    for key in good:
        rest = {name: value for name, value in good.items() if name != key}
        for edited in (rest, *(rest | {key: value} for value in ({}, [1], "x", 10**30, None))):
            saved.write_text(json.dumps(edited))
            try:
                totals = write_report(read_rows(saved), data_date=DATA.date, format=format, path=out)
            except DropqueueError as error:
                assert "a.jsonl" in str(error)
            else:
                assert totals.total() == 1


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DropqueueError, match=r"cannot read .*gone\.jsonl"):
        list(read_rows(tmp_path / "gone.jsonl"))
