"""CSV that a spreadsheet shows as it is written: no formula runs, and 7.100 does not become 7.1."""

import codecs
import functools
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

import msgspec

from dropqueue.reports import Row
from dropqueue.reports.report import Report
from dropqueue.text import printable

# `id` comes first so that a program that overlooks the byte order mark still finds the other columns.
_FIRST = ("id", "job")
_VERDICT = (
    *("outcome", "status", "version", "oldest_candidate", "newest_candidate", "or_newer", "major"),
    *("best_case", "worst_case", "releases_behind", "days_behind", "support_ends", "upgrade_to"),
)
_DETAILS = ("url", "redirected_to", "advisories", "possible_advisories", "candidates", "evidence")
_BY_KIND = {
    "probe": _VERDICT + _DETAILS,
    "script": ("exit_status", "output"),
    "function": ("result",),
}
_LAST = ("error", "state", "kind", "tries", "finished", "data_date", "format")
_OURS = frozenset(_FIRST + _LAST).union(*_BY_KIND.values())

_LONGEST_CELL = 16_000  # Excel holds 32,767 UTF-16 units, and spills the rest into a row of its own
# Where the list separator is a semicolon, Excel also starts a cell after each semicolon and line break.
_FORMULA = re.compile(r"""[;\n](?=[ \t"]*(?:[=+@\uff1d\uff0b\uff0d\uff20]|-(?!\d*\Z)))""")
# What some locale reads as a number or a date and then shows otherwise: 7.50, 10.6.9, 3/4, 007, 1e5.
_CONVERTED = re.compile(r"(?!\d{4}-\d\d-\d\d\Z)(?:\d+(?:[-./]\d+){1,2}|0\d+|\d{12,}|\d+[eE]\d+)")
_QUOTED = re.compile(r'[",;\n\t]')

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode


@functools.lru_cache(maxsize=1024, typed=True)
def _cell(value: str | int | tuple[str, ...] | None) -> str:
    """A value, guarded and quoted. Most repeat from row to row, and the csv module would quote each anew."""
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value).lower()
    text = value if isinstance(value, str) else " ".join(value)
    if not text.isprintable():
        text = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    if _FORMULA.search(f"\n{text}"):
        text = _FORMULA.sub(r"\g<0>'", f"\n{text}")[1:]
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "..."
    if _CONVERTED.fullmatch(text):
        text += "\t"
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def cells(values: Iterable[Any]) -> str:
    return ",".join([_cell(tuple(value) if type(value) is list else value) for value in values])


# For runs of cells that many rows share.
_shared_cells = functools.lru_cache(maxsize=1024)(cells)


def write_lines(header: Iterable[str], lines: Iterable[str], out: BinaryIO) -> None:
    out.write(codecs.BOM_UTF8)  # without it Excel reads the file in the machine's legacy encoding
    out.write(f"{cells(header)}\r\n".encode())
    out.writelines(f"{line}\r\n".encode() for line in lines)


def list_headers(columns: Iterable[str], ours: Iterable[str]) -> list[str]:
    """Headers for the list's own columns, which give way to ours: "status" becomes "status (list)"."""
    taken = set(ours)
    headers = []
    for name in columns:
        while name.strip().lower() in taken:
            name += " (list)"
        taken.add(name.strip().lower())
        headers.append(name)
    return headers


def pack(row: Row) -> bytes:
    """The row's cells in runs, as the columns between them are known only after the last row."""
    kind = row["kind"]
    if kind == "probe":
        releases = row["candidates"] or [None]
        row = row | {
            "oldest_candidate": releases[0],
            "newest_candidate": releases[-1],
            "evidence": " | ".join(row["evidence"]),
        }
    elif kind == "function" and not isinstance(row["result"], str | None):
        row = row | {"result": msgspec.json.encode(row["result"]).decode()}
    first = f"{_cell(row['id'])},{_cell(row['job'])}"
    if kind == "probe":
        own = f"{_shared_cells(tuple(map(row.get, _VERDICT)))},{cells(map(row.get, _DETAILS))}"
    else:
        own = cells(map(row.get, _BY_KIND.get(kind, ())))
    return _encode((first, row["columns"], kind, own, _shared_cells(tuple(map(row.get, _LAST)))))


def write(report: Report, out: BinaryIO) -> None:
    kinds = [kind for kind in _BY_KIND if kind in report.kinds] or ["probe"]
    blank = {kind: "," * (len(_BY_KIND[kind]) - 1) for kind in kinds}

    def line(packed: bytes) -> str:
        first, columns, kind, own, last = _decode(packed)
        theirs = map(_cell, map(columns.get, report.columns))
        return ",".join([first, *theirs, *[own if each == kind else blank[each] for each in kinds], last])

    header = [
        *_FIRST,
        *list_headers(report.columns, _OURS),
        *(key for k in kinds for key in _BY_KIND[k]),
        *_LAST,
    ]
    write_lines(header, map(line, report.in_list_order()), out)
