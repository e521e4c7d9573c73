import os
import pty
import re
import sys

import pytest
from rich.cells import cell_len

from tests.reports.samples import STALE, drupal, entry, one_of_each, save, site


@pytest.fixture
def table(capsys, monkeypatch):
    def lines(entries, width=80, **options):
        monkeypatch.setenv("COLUMNS", str(width))
        save(entries, **options)
        found = capsys.readouterr().out.splitlines()
        assert max(map(cell_len, found)) <= width
        return found

    return lines


def test_the_worst_come_first_and_the_totals_add_up(table):
    lines = table(one_of_each())
    end = lines.index("")
    jobs = [line.split()[0] for line in lines[1:end] if not line.startswith(" ")]
    assert jobs == [job.job for job in reversed(one_of_each())]
    total, *parts = map(int, re.findall(r"(\d+) [a-z]", " ".join(lines[end:-1])))
    assert total == sum(parts) == len(jobs)


def test_a_wide_terminal_has_one_line_for_a_site(table):
    entries = [
        drupal("a", "7.56"),
        drupal("b", "10.6.9..10.6.10"),
        drupal("c", "7.100"),
        drupal("d", "11.4.5", unseen=(("11.4.6", "999"),)),
    ]
    assert [re.split("  +", line) for line in table(entries, 120)[:5]] == [
        ["Site", "Version", "Status", "Behind", "Upgrade to"],
        ["a", "7.56", "insecure", "2 releases, 2 years", "10.6.11"],
        ["b", "10.6.9 to 10.6.10", "maybe insecure", "1+ releases, 12 months", "10.6.11"],
        ["c", "7.100", "unsupported", "support ended 2020", "10.6.11"],
        ["d", "11.4.5 or newer", "current"],
    ]


def test_a_narrow_terminal_keeps_site_version_and_status_together(table):
    assert table([drupal("https://www.library.example.edu/catalogue/", "7.56")])[1:3] == [
        "https://www.library.example.edu/catalogue/  7.56     insecure",
        "    2 releases, 2 years behind; upgrade to 10.6.11",
    ]


def test_long_addresses_are_never_cut(table):
    jobs = [f"https://example.edu/{'x' * 70}/{name}/{'y' * 70}" for name in ("one", "two", "図書館" * 20)]
    text = "".join(table([drupal(job, "7.56") for job in jobs]))
    assert all(job in text for job in jobs)


def test_it_says_why_there_is_no_answer_and_whose_answer_it_is(table):
    lines = table(
        [site("a", "unreachable", error="it timed out"), drupal("b", "7.56", redirected_to="c.org")]
    )
    assert lines[2] == "    redirects to c.org: the answer is that site's"
    assert lines[4] == "    it timed out"


def test_it_stays_short_and_says_how_to_get_the_rest(table, tmp_path):
    entries = [drupal(f"site{n}", "7.56" if n == 9999 else "11.4.5") for n in range(10_000)]
    lines = table(entries)
    assert len(lines) < 50
    assert lines[1].startswith("site9999")
    assert "For the other 9,960, add --all or -o FILE." in lines[-3]
    assert lines[-2] == "10,000 jobs: 1 insecure, 9,999 current"
    assert len(table(entries[:100], everything=True)) == 104
    save(entries[:100], tmp_path / "all.txt")
    assert len((tmp_path / "all.txt").read_text().splitlines()) == 104


def test_groups_have_headings_with_totals_and_keep_the_worst_rows(table):
    entries = [drupal(f"site{n}", "11.4.5", columns={"Owner": "Ann"}) for n in range(60)]
    lines = table([*entries, drupal("old", "7.56", columns={"Owner": "Zoë"})], group_by="owner")
    assert "Ann (60 jobs): 60 current" in lines
    assert lines[lines.index("Zoë (1 job): 1 insecure") + 1].startswith("old")


def test_scripts_show_their_exit_status_and_last_line(table):
    answer = {"exit_status": 3, "output": "Start\nno such fruit\n"}
    failed = entry("alma", "script", answer, state="Failed", error="exit status 3")
    assert table([entry("korte", "function", {"ripe": True}), failed])[:6] == [
        "Job    Status",
        "alma   failed",
        "    exit status 3",
        "    no such fruit",
        "korte  completed",
        '    {"ripe":true}',
    ]


def test_old_release_data_is_pointed_out(table):
    text = " ".join(table([drupal("a", "11.4.5")], data=STALE))
    assert "maybe outdated" in text
    assert "30 days old" in text


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(no_color, coloured, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    screen, program = pty.openpty()
    with os.fdopen(program, "w") as out, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        save([drupal("a", "7.56")])
        shown = os.read(screen, 4096)
    os.close(screen)
    assert (b"\x1b[" in shown) == coloured
