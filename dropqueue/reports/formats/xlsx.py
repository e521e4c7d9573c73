"""A workbook: the user's own rows with each site's verdict beside them, the advisories, and the totals."""

import datetime
import tempfile
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import xlsxwriter  # type: ignore[import-untyped]
from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

from dropqueue.errors import DropqueueError
from dropqueue.reports import briefing, wording
from dropqueue.reports.formats.spreadsheet import list_headers, plain
from dropqueue.reports.report import Report
from dropqueue.reports.row import Row
from dropqueue.reports.totals import Standing, standing

_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_000  # Excel's limits, less the header and our own columns
_COLOURS = {"insecure": "#BF2230", "unsupported": "#7D3FBD", "outdated": "#8F5C00", "current": "#14733F"}

_Value = str | int | datetime.date | None


class _Column(NamedTuple):
    header: str
    width: int
    value: Callable[[Row], _Value]


class _Sheet:
    """Written a row at a time, under a frozen header with filters."""

    def __init__(self, book: Any, name: str, widths: Iterable[tuple[str, int]]) -> None:
        self._sheet, self._last = book.add_worksheet(name), 0
        self._date = book.add_format({"num_format": "yyyy-mm-dd", "align": "left"})
        # In a column of text, 7.100 stays text even after someone has edited its cell.
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"bold": True, "bg_color": "#E1E4EA", "bottom": 1})
        self._styles = {
            one: book.add_format({"font_color": _COLOURS[word], "bold": one == word, "num_format": "@"})
            for one in Standing
            if (word := one.split()[-1]) in _COLOURS
        }
        self._number = book.add_format({"num_format": "#,##0", "align": "left"})
        for self._width, (header, width) in enumerate(widths):
            self._sheet.set_column(self._width, self._width, max(width, min(len(header) + 4, 40)), text)
            self._sheet.write_string(0, self._width, _text(header), heading)
        self._sheet.freeze_panes(1, 1)

    def add(self, values: Iterable[_Value]) -> None:
        self._last += 1
        for column, value in enumerate(values):
            if isinstance(value, str):
                if value:  # write_string never makes a formula, a number or a link
                    style = self._styles.get(value) if isinstance(value, Standing) else None
                    self._sheet.write_string(self._last, column, _text(value), style)
            elif isinstance(value, datetime.date):
                self._sheet.write_datetime(self._last, column, value, self._date)
            elif value is not None:
                self._sheet.write_number(self._last, column, value, self._number)

    def add_filters(self) -> None:
        self._sheet.autofilter(0, 0, self._last, self._width)


def write(report: Report, out: BinaryIO) -> None:
    if report.totals.rows > _MOST_ROWS or len(report.columns) > _MOST_COLUMNS:
        raise DropqueueError("a workbook cannot hold so many rows or columns; use CSV")
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder})
        book.set_properties({"title": _text(briefing.title(report))})
        affected = _write_sites(book, report)
        if report.has_sites:
            _write_advisories(book, report, affected)
        _write_summary(book, report)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _text(value: str) -> str:
    text = plain(value)
    # XlsxWriter takes a string between these tags for XML of its own making, and does not escape it.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def _day(text: str | None) -> datetime.date | None:
    return datetime.date.fromisoformat(text[:10]) if text else None


def _columns(report: Report) -> list[_Column]:
    data = report.data
    status = _Column("Status", 23, standing)
    notes = _Column(
        "Remarks",
        60,
        lambda row: "; ".join(filter(None, [wording.acceptance(row, data), *wording.notes(row)])),
    )
    results = [_Column("Result", 60, wording.result)] if report.kinds & {"script", "function"} else []
    if not report.has_sites:
        return [status, *results, notes]
    return [
        status,
        _Column("Worst risk", 20, wording.risk),
        _Column("Version", 19, wording.version),
        _Column("What to do", 46, wording.action),
        _Column("Checked", 17, lambda row: row["coverage"]),
        _Column("Support ends", 12, lambda row: _day(row["support_ends"])),
        _Column("Releases behind", 8, lambda row: row["releases_behind"]),
        _Column("Advisories", 30, lambda row: " ".join(reversed(row["advisories"]))),
        _Column("Possible advisories", 30, lambda row: " ".join(reversed(row["possible_advisories"]))),
        _Column("Projects", 40, wording.projects),
        notes,
        _Column("Counted as", 34, lambda row: row["site"]),
        _Column("Probed", 12, lambda row: _day(row["finished"])),
        *results,
    ]


def _write_sites(book: Any, report: Report) -> briefing.AdvisoryCounts:
    first, columns = "Address" if report.has_sites else "Job", _columns(report)
    ours = [(name, 16) for name in briefing.answer_headers(report)] + [column[:2] for column in columns]
    theirs = list_headers(report.columns, [name.lower() for name in (first, *dict(ours))])
    sheet = _Sheet(
        book, f"{report.noun.capitalize()}s", [(first, 44), *((name, 22) for name in theirs), *ours]
    )
    affected = briefing.AdvisoryCounts()
    for row, site, is_main in report.rows_with_speakers():
        cells = map(row["columns"].get, report.columns)
        sheet.add(
            [row["job"], *cells, *briefing.answers(report, site), *(one.value(site) for one in columns)]
        )
        if is_main:
            affected.add(site)
    sheet.add_filters()
    return affected


def _write_advisories(book: Any, report: Report, affected: briefing.AdvisoryCounts) -> None:
    """It has no column of links, which would be scanned as sites if the workbook came back as a list."""
    widths = {"Advisory": 24, "Risk": 20, "Title": 56, "Published": 12, "Sites affected": 8}
    widths |= {"Maybe affected": 8, "Fixed in": 30, "CVEs": 30}
    sheet = _Sheet(book, "Advisories", widths.items())
    for one, sure, possible in affected.gravest_first(report.data):
        about = one.id, one.risk or wording.UNKNOWN_RISK, wording.advisory_title(one), one.date
        sheet.add([*about, sure, possible, ", ".join(one.fixed), " ".join(one.cves)])
    sheet.add_filters()


def _write_summary(book: Any, report: Report) -> None:
    sheet = _Sheet(book, "Summary", [(briefing.title(report), 44), (f"{report.noun.capitalize()}s", 10)])
    lines: list[Sequence[_Value]] = [*report.totals.worst_first(), ()]
    for one in briefing.briefings(report):
        lines += [(one.title,), (one.headline,), ("; ".join(one.facts),), *one.numbers, (one.caveat,), ()]
    lines += [
        (text,) for text in (wording.sites_and_rows(report.totals, report.noun), *briefing.footnotes(report))
    ]
    for line in lines:
        sheet.add(line)
