"""A batch's rows, counted and ready to be read back in order.

Rows arrive as their jobs finished. They wait in a temporary SQLite database, which sorts a million of them
in a few megabytes and whose file has no name, so nothing is left behind.
"""

import datetime
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import Self

from dropqueue.errors import DropqueueError
from dropqueue.reports import Row, find_column
from dropqueue.reports.totals import RANK, Totals, matches, standing

_LAST = 2**63 - 1
_BY_GROUP = "name = '', name COLLATE NOCASE, name"
_WORST_FIRST = "rank, advisories DESC, days_behind DESC, position, rowid"


def _temporary_database() -> sqlite3.Connection:
    database = sqlite3.connect("")
    database.executescript("""
        PRAGMA page_size = 32768;
        PRAGMA journal_mode = OFF;
        CREATE TABLE rows (name, rank, advisories, days_behind, position, packed);
    """)
    return database


@dataclass
class Report:
    data_date: datetime.date
    statuses: Set[str] = frozenset()
    group_by: str | None = None
    everything: bool = False  # False lets a format for people stop after the worst rows

    # These describe all the jobs, whether or not --status lets them through.
    totals: Totals = field(default_factory=Totals)
    groups: defaultdict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))
    # Drupal sites by major, oldest candidate, newest candidate (empty where the range is open) and standing.
    ranges: Counter[tuple[int | None, str, str, str]] = field(default_factory=Counter)
    kinds: set[str | None] = field(default_factory=set)
    columns: dict[str, str] = field(default_factory=dict)  # its keys are the list's columns, in order

    selected: int = 0
    _database: sqlite3.Connection = field(default_factory=_temporary_database)

    def fill(self, rows: Iterable[Row], pack: Callable[[Row], bytes]) -> None:
        """Count `rows`, and keep those that --status lets through in the form that `pack` gives them."""

        def records() -> Iterator[tuple[str, int, int, int, int, bytes]]:
            for row in rows:
                group, rank = self._count(row)
                if not self.statuses or matches(row, self.statuses):
                    position = _LAST if row["id"] is None else row["id"]
                    advisories, days_behind = len(row.get("advisories", ())), row.get("days_behind") or 0
                    yield group, rank, advisories, days_behind, position, pack(row)

        self.selected = self._database.executemany(
            "INSERT INTO rows VALUES (?,?,?,?,?,?)", records()
        ).rowcount
        if self.group_by and self.totals:
            self.group_by = find_column(self.group_by, self.columns)

    def _count(self, row: Row) -> tuple[str, int]:
        stands = standing(row)
        self.totals[stands] += 1
        self.kinds.add(row["kind"])
        self.columns.update(row["columns"])
        if row.get("outcome") == "drupal":
            releases = row["candidates"] or [""]
            self.ranges[row["major"], releases[0], "" if row["or_newer"] else releases[-1], stands] += 1
        group = ""
        if self.group_by:
            wanted = self.group_by.strip().casefold()
            cells = (cell for name, cell in row["columns"].items() if name.strip().casefold() == wanted)
            group = next(cells, "").strip()
            self.groups[group][stands] += 1
        return group, RANK[stands]

    @property
    def has_sites(self) -> bool:
        """False where the jobs are only scripts' or functions'."""
        return "probe" in self.kinds or self.kinds <= {None}

    def in_list_order(self) -> Iterator[bytes]:
        return (packed for _, packed in self._read("rows", f"{_BY_GROUP}, position, rowid"))

    def worst_first(self, limit: int) -> Iterator[tuple[str, bytes]]:
        """Each row with its group: the worst `limit` of the whole batch, unless everything is wanted."""
        worst = f"rows WHERE rowid IN (SELECT rowid FROM rows ORDER BY {_WORST_FIRST} LIMIT {limit})"
        return self._read("rows" if self.everything else worst, f"{_BY_GROUP}, {_WORST_FIRST}")

    def left_out(self, limit: int) -> int:
        return 0 if self.everything else max(0, self.selected - limit)

    def _read(self, source: str, order: str) -> Iterator[tuple[str, bytes]]:
        # Sorting the keys alone and then fetching each row saves moving the rows through the sorter.
        keys = f"SELECT rowid AS chosen FROM {source} ORDER BY {order} LIMIT -1"
        return self._database.execute(
            f"SELECT name, packed FROM ({keys}) CROSS JOIN rows ON rows.rowid = chosen"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise DropqueueError(
                f"cannot keep the report in the temporary folder (TMPDIR): {error}"
            ) from None
