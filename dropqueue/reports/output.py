"""Writes a report in the format and to the place that the user chose."""

import datetime
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import BinaryIO

from dropqueue.reports import Row, parse_statuses
from dropqueue.reports.destination import check_writable, choose_format, destination
from dropqueue.reports.formats import saved, spreadsheet, table
from dropqueue.reports.report import Report
from dropqueue.reports.totals import Totals

__all__ = ["Totals", "check_destination", "write_report"]


def _write_page(report: Report, out: BinaryIO) -> None:
    from dropqueue.reports.formats import (
        page,  # Jinja takes longer to import than a small report takes to write
    )

    page.write(report, out)


_WRITERS: dict[str, Callable[[Report, BinaryIO], None]] = {
    "table": table.write,
    "csv": spreadsheet.write,
    "json": lambda report, out: saved.write_array(report.in_list_order(), out),
    "jsonl": lambda report, out: saved.write_lines(report.in_list_order(), out),
    "html": _write_page,
}


def check_destination(format: str | None, path: Path | None) -> None:
    """Raise what write_report would, before a long scan rather than after it."""
    check_writable(path)
    choose_format(format, path)


def write_report(
    rows: Iterable[Row],
    *,
    data_date: datetime.date,
    format: str | None = None,
    path: Path | None = None,
    statuses: Collection[str] = (),
    group_by: str | None = None,
    everything: bool = False,
) -> Totals:
    """Write `rows` to `path`, or to standard output. The totals count every row, filtered out or not."""
    check_destination(format, path)
    format = choose_format(format, path)
    everything = everything or (format == "table" and path is not None)
    with Report(data_date, parse_statuses(statuses), group_by, everything) as report:
        # Every row is read before any is written, so a failure on the way writes nothing.
        report.fill(rows, spreadsheet.pack if format == "csv" else saved.pack)
        with destination(path) as out:
            _WRITERS[format](report, out)
    return report.totals
