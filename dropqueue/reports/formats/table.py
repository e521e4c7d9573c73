"""The report for a terminal: the worst rows first, then totals."""

import itertools
from collections.abc import Sequence
from typing import BinaryIO

import msgspec

from dropqueue.reports import Row, wording
from dropqueue.reports.formats.terminal import BOLD, INDENT, Terminal, column_widths, one_line
from dropqueue.reports.report import Report
from dropqueue.reports.totals import standing
from dropqueue.text import count

SHORT = 40  # rows, unless everything is asked for
_MEASURED = 1000  # the rows that decide the columns' widths
_SITES = ("Site", "Version", "Status", "Behind", "Upgrade to")
_JOBS = ("Job", "", "Status", "", "")


def write(report: Report, out: BinaryIO) -> None:
    terminal = Terminal(out)
    rows = ((group, msgspec.json.decode(packed)) for group, packed in report.worst_first(SHORT))
    first = list(itertools.islice(rows, _MEASURED))
    if first:
        header = _SITES if report.has_sites else _JOBS
        widths = _widths(terminal, header, [_cells(row) for _, row in first])
        terminal.row(header[: len(widths)], widths, BOLD)
        for group, members in itertools.groupby(itertools.chain(first, rows), key=lambda pair: pair[0]):
            if report.group_by:
                totals = report.groups[group]
                title = group or f"No {report.group_by}"
                terminal.paragraph()
                terminal.tally(f"{one_line(title)} ({count(totals.total(), 'job')})", totals.worst_first())
            for _, row in members:
                _write_row(terminal, row, widths)
        terminal.paragraph()
    _write_totals(terminal, report)


def _cells(row: Row) -> list[str]:
    upgrade = row.get("upgrade_to") or ""
    return [one_line(row["job"]), one_line(wording.version(row)), standing(row), wording.behind(row), upgrade]


def _widths(terminal: Terminal, header: Sequence[str], lines: list[list[str]]) -> list[int]:
    """Five columns where nearly every site fits beside them; otherwise three, and the rest underneath."""
    longest, *others = column_widths([header, *lines])
    lengths = sorted(len(line[0]) for line in lines)
    if lengths[len(lengths) * 9 // 10] > terminal.room(others):
        others = others[:2]
    return [max(len(header[0]), min(longest, terminal.room(others))), *others]


def _write_row(terminal: Terminal, row: Row, widths: Sequence[int]) -> None:
    cells = _cells(row)
    terminal.row(cells[: len(widths)], widths)
    notes = wording.notes(row)
    if len(widths) < len(cells):
        behind, upgrade = cells[-2:]
        advice = [
            f"{behind} behind" if row.get("releases_behind") else behind,
            upgrade and f"upgrade to {upgrade}",
        ]
        notes.append("; ".join(filter(None, advice)))
    # A script's last line is the likeliest to hold its answer.
    notes.append(wording.result(row).strip().rpartition("\n")[2])
    for note in filter(None, notes):
        terminal.paragraph(one_line(note), INDENT)


def _write_totals(terminal: Terminal, report: Report) -> None:
    if left_out := report.left_out(SHORT):
        terminal.paragraph(f"The worst {SHORT} are shown. For the other {left_out:,}, add --all or -o FILE.")
    if report.statuses:
        terminal.paragraph(f"Matching --status {','.join(sorted(report.statuses))}: {report.selected:,}.")
    terminal.tally(count(report.totals.total(), "job"), report.totals.worst_first())
    terminal.paragraph(wording.release_data(report.data_date, report.totals))
