"""JSON and JSON lines: the formats that keep every row whole, and so can be read back."""

import datetime
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec

from dropqueue.errors import DropqueueError
from dropqueue.reports import Row
from dropqueue.reports.rows import FORMAT_VERSION
from dropqueue.text import printable

_encode = msgspec.json.Encoder().encode
# JSON allows these unescaped, but a terminal acts on them or a reader takes them for line ends.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LONGEST_LINE = 64 << 20

_Case = Literal["current", "outdated", "unsupported", "insecure"]
_Number = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]


class _Saved(msgspec.Struct):
    """The keys that readers rely on, with the types that they expect."""

    job: str
    state: str
    error: str | None
    columns: dict[str, str]
    id: _Number | None
    kind: str | None
    tries: int
    finished: str | None
    data_date: str

    def __post_init__(self) -> None:
        datetime.date.fromisoformat(self.data_date)


class _Script(_Saved):
    exit_status: int | None = None
    output: str = ""


class _Function(_Saved):
    result: Any = None


class _Probe(_Saved):
    outcome: Literal["drupal", "not-drupal", "blocked", "unreachable", "invalid"] | None = None
    url: str | None = None
    redirected_to: str | None = None
    major: int | None = None
    candidates: list[str] = []
    or_newer: bool = False
    older_than: str | None = None
    version: str | None = None
    best_case: _Case | None = None
    worst_case: _Case | None = None
    status: _Case | Literal["uncertain"] | None = None
    releases_behind: _Number | None = None
    days_behind: _Number | None = None
    support_ends: str | None = None
    upgrade_to: str | None = None
    advisories: list[str] = []
    possible_advisories: list[str] = []
    evidence: list[str] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.outcome == "drupal" and not (self.best_case and self.worst_case and self.status):
            raise ValueError("a Drupal site needs its best_case, worst_case and status")


_BY_KIND = {"script": _Script, "function": _Function}


def pack(row: Row) -> bytes:
    line = _encode(row)
    if line.isascii() and 0x7F not in line:
        return line
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def write_lines(packed: Iterable[bytes], out: BinaryIO) -> None:
    out.writelines(line + b"\n" for line in packed)


def write_array(packed: Iterable[bytes], out: BinaryIO) -> None:
    out.write(b"[")
    out.writelines((b",\n" if number else b"\n") + line for number, line in enumerate(packed))
    out.write(b"\n]\n")


def read_rows(path: Path) -> Iterator[Row]:
    """The rows of a report that was saved as JSON or JSON lines."""
    name = printable(str(path))
    number = 0
    try:
        for number, row in enumerate(_values(path), 1):
            if not isinstance(row, dict) or "job" not in row or "format" not in row:
                raise DropqueueError(f"{name} is not a dropqueue report: row {number:,} is something else")
            if row["format"] != FORMAT_VERSION:
                raise DropqueueError(
                    f"{name} has report format {printable(repr(row['format']))[:20]}, "
                    f"and this dropqueue reads format {FORMAT_VERSION}"
                )
            layout = _BY_KIND.get(str(row.get("kind")), _Probe)
            yield row | msgspec.structs.asdict(msgspec.convert(row, layout))
    except OSError as error:
        raise DropqueueError(f"cannot read {name}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise DropqueueError(f"{name} is damaged in row {number:,}: {printable(str(error))}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if number:
            raise DropqueueError(f"{name} is damaged or cut short after row {number:,}") from None
        raise DropqueueError(f"{name} is not a whole report saved as JSON or JSON lines") from None
    if not number:
        raise DropqueueError(f"{name} has no rows")


def _values(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw:
        # PowerShell saves redirected output as UTF-16, and some editors add a byte order mark.
        text = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]))
        with text:
            lines = (line for line in iter(lambda: text.readline(_LONGEST_LINE), "") if line.strip())
            for number, line in enumerate(lines):
                if number == 0 and line.lstrip().startswith("["):
                    yield from map(
                        msgspec.json.decode, msgspec.json.decode(line + text.read(), type=list[msgspec.Raw])
                    )
                else:
                    yield msgspec.json.decode(line)
