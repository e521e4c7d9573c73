"""Writes what changed between two reports."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dropqueue.errors import DropqueueError
from dropqueue.reports import Row, wording
from dropqueue.reports.changes import CHANGES, Site, changes, pairs, sites
from dropqueue.reports.destination import check_writable, choose_format, destination
from dropqueue.reports.formats import saved, spreadsheet
from dropqueue.reports.formats.terminal import BOLD, GAP, INDENT, Terminal, column_widths, one_line
from dropqueue.text import count

FORMAT_VERSION = 1
_KEYS = (
    *("changes", "job", "old_version", "old_status", "new_version", "new_status", "upgrade_to"),
    *("redirected_to", "error", "old_data_date", "new_data_date", "diff_format"),
)


class _Diff(NamedTuple):
    rows: list[Row]  # one for each site that changed
    compared: int
    old_date: str
    new_date: str

    def sections(self) -> list[tuple[str, list[Row]]]:
        found = [(change, [row for row in self.rows if change in row["changes"]]) for change in CHANGES]
        return [
            (change.replace("-", " ").replace("drupal", "Drupal"), rows) for change, rows in found if rows
        ]

    def headline(self) -> str:
        return f"{len(self.rows):,} of {count(self.compared, 'site')} changed"

    def dates(self) -> str:
        return f"Release data of {self.old_date} before and {self.new_date} after."


def write_diff(
    old_rows: Iterable[Row], new_rows: Iterable[Row], *, format: str | None = None, path: Path | None = None
) -> None:
    check_writable(path)
    format = choose_format(format, path)
    diff = _compare(sites(old_rows), sites(new_rows))
    with destination(path) as out:
        if format == "table":
            _write_table(diff, out)
        elif format == "csv":
            _write_csv(diff, out)
        elif format == "html":
            from dropqueue.reports.formats.markup import environment

            out.write(environment().get_template("diff.html").render(diff=diff, wording=wording).encode())
        else:
            (saved.write_array if format == "json" else saved.write_lines)(map(saved.pack, diff.rows), out)


def _compare(old: dict[str, Site], new: dict[str, Site]) -> _Diff:
    if not old or not new:
        raise DropqueueError(f"the {'new' if old else 'old'} report has no probed sites to compare")
    old_date, new_date = (max(site.data_date for site in side.values()) for side in (old, new))
    rows: list[Row] = []
    compared = 0
    for before, after in pairs(old, new):
        compared += 1
        site = after or before
        if site and (found := changes(before, after)):
            details = (after.answer.upgrade_to, after.redirected_to, after.error) if after else (None,) * 3
            values = (
                found,
                site.job,
                *_side(before),
                *_side(after),
                *details,
                old_date,
                new_date,
                FORMAT_VERSION,
            )
            rows.append(dict(zip(_KEYS, values, strict=True), columns=site.columns))
    rows.sort(key=lambda row: CHANGES.index(row["changes"][0]))
    return _Diff(rows, compared, old_date, new_date)


def _side(site: Site | None) -> tuple[str | None, str | None]:
    return (site.answer.version or None, site.answer.standing) if site else (None, None)


def _write_csv(diff: _Diff, out: BinaryIO) -> None:
    columns = list({name: None for row in diff.rows for name in row["columns"]})
    lines = (
        spreadsheet.cells([*map(row.get, _KEYS), *map(row["columns"].get, columns)]) for row in diff.rows
    )
    spreadsheet.write_lines([*_KEYS, *spreadsheet.list_headers(columns, _KEYS)], lines, out)


def _write_table(diff: _Diff, out: BinaryIO) -> None:
    terminal = Terminal(out)
    sections = diff.sections()
    for title, rows in sections:
        terminal.paragraph(f"{title[0].upper()}{title[1:]} ({len(rows):,})", style=BOLD)
        lines = [[one_line(row["job"]), one_line(_before_and_after(row))] for row in rows]
        longest = min(column_widths(lines)[0], terminal.width // 2)
        for row, (job, change) in zip(rows, lines, strict=True):
            fits = len(job) <= longest <= terminal.room([len(change)])
            terminal.row([job, change], [longest if fits else len(INDENT) - len(GAP), len(change)])
            for note in wording.notes(row):
                terminal.paragraph(one_line(note), INDENT)
        terminal.paragraph()
    terminal.tally(diff.headline(), [(title, len(rows)) for title, rows in sections])
    terminal.paragraph(one_line(diff.dates()))


def _before_and_after(row: Row) -> str:
    """For example "7.56 insecure -> 7.103 unsupported"."""
    sides = (
        " ".join(filter(None, (row[f"{side}_version"], row[f"{side}_status"]))) for side in ("old", "new")
    )
    return " -> ".join(filter(None, sides))
