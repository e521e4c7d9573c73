"""A batch's rows, merged into sites, counted, and ready to be read back in any format's order."""

import itertools
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Self

from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.reports.columns import cell, find_column, fold, owner_column
from dropqueue.reports.row import Row
from dropqueue.reports.sites import Site, SiteFinder
from dropqueue.reports.spool import Spool, temporary_database
from dropqueue.reports.totals import Totals, urgency
from dropqueue.reports.view import Exposure, Selection, View, exposure, project_of
from dropqueue.text import printable

# One line for each row. `number`, `own`, `speaker` and `members` are places in the spool.
_SCHEMA = """
    CREATE TABLE rows (
        number INTEGER PRIMARY KEY, position, row_group, row_listed,
        site_group, site_listed, rank, risk, advisories, days_behind,
        own,        -- the row under its site's final name
        speaker,    -- the row that speaks for its site
        members,    -- all the rows of its site, where there are several
        is_main     -- true for one row of each site
    )
"""
_LAST = 2**63 - 1
_WORST_FIRST = "rank, risk, advisories, days_behind, position, number"
_LIST_ORDER = "row_group = '', row_group, position, number"


class Report:
    """The rows wait in temporary files, so a million of them take a few megabytes of memory."""

    def __init__(self, data: ReleaseData, view: View, part: tuple[str, str] | None = None) -> None:
        """`part` is the column and the value, where this is one of the reports that --split-by makes."""
        self.whose = [*view.where, part] if part else view.where
        self.data, self.view, self.selection = data, view, Selection.of(view, data)
        # These count every site that the report is about, whether or not it is listed.
        self.totals = Totals()
        self.groups: defaultdict[str, Totals] = defaultdict(Totals)  # by folded value
        self.exposures: Counter[tuple[str, Exposure | None]] = Counter()  # by advisory
        self.module_versions: Counter[tuple[str, str | None]] = Counter()  # by module
        self.without_inventory: Counter[str] = Counter()  # by the module that they may have unseen
        self.listed = self.watched = 0

        self.spellings: dict[str, str] = {}  # of the values that group or choose, by folded value
        self.kinds: set[str | None] = set()
        self.columns: dict[str, str] = {}  # its keys are the list's columns, in order
        self.last_probe = ""
        self._spool, self._finder, self._database = Spool(), SiteFinder(), temporary_database(_SCHEMA)

    def fill(self, rows: Iterable[Row]) -> None:
        insert = "INSERT INTO rows VALUES (?1,?2,?3,?4,?3,?4,?5,?6,?7,?8,?1,?1,NULL,1)"
        self._database.executemany(insert, self._take(rows))
        if self.kinds:
            for name in self.view.named_columns():
                find_column(name, self.columns)
        if self.view.where and not self.totals.rows:
            wanted = " and ".join(f"{name}={value}" for name, value in self.view.where)
            raise DropqueueError(f"no row of the list has {printable(wanted)}")
        # Without a probe, the same string twice is two jobs and nothing else.
        if "probe" in self.kinds:
            for site, numbers in self._finder.merged(self._spool.get):
                self._merge(site, numbers)

    def _take(self, rows: Iterable[Row]) -> Iterator[tuple[int | str, ...]]:
        """Keep each row, and count it as a site until it proves to be an alias."""
        for row in rows:
            self.columns.update(row["columns"])
            self.kinds.add(row["kind"])
            if self.view.where:
                if not self.view.covers(row):
                    continue
                for name, _ in self.view.where:
                    self._spell(cell(row["columns"], name))
            self.totals.rows += 1
            self.last_probe = max(self.last_probe, row["finished"] or "")
            number = self._spool.put(row)
            if row["site"] is not None:
                self._finder.add(number, row)
            yield number, _LAST if row["id"] is None else row["id"], *self._count(row, 1), *urgency(row)

    def _count(self, row: Row, times: int) -> tuple[str, int]:
        """Add a site to every figure. Returns its group, and whether it is listed."""
        self.totals.add(row, times)
        self.watched += times * (row["site"] in self.view.watched)
        group = ""
        if self.view.group_by:
            group = self._spell(cell(row["columns"], self.view.group_by))
            self.groups[group].add(row, times)
        for advisory in self.selection.advisories:
            self.exposures[advisory.id, exposure(row, advisory)] += times
        for name in self.selection.modules:
            if project := project_of(row, name):
                self.module_versions[name, project["version"]] += times
            elif row["outcome"] == "drupal" and not row["inventory"]:
                self.without_inventory[name] += times
        listed = int(self.selection.lists(row))
        self.listed += times * listed
        return group, listed

    def _spell(self, value: str) -> str:
        """Folds `value`, and remembers how the list spells it: in capitals and small letters, if ever."""
        folded, plain = fold(value), " ".join(value.split())
        known = self.spellings.setdefault(folded, plain)
        if known != plain and (known.islower() or known.isupper()):
            self.spellings[folded] = min(known, plain, key=lambda text: (text.islower(), text.isupper()))
        return folded

    def _merge(self, site: Site, numbers: list[int]) -> None:
        for row in site.rows:
            self._count(row, -1)
        self.totals.silent_aliases += 0 if site.row["accepted_until"] else len(site.silent())
        shared = (*self._count(site.row, 1), *urgency(site.row), *map(self._spool.put, (site.row, site.rows)))
        self._database.executemany(
            "UPDATE rows SET (site_group, site_listed, rank, risk, advisories, days_behind, speaker, members,"
            " own, is_main) = (?,?,?,?,?,?,?,?,?,?) WHERE number = ?",
            [
                (*shared, self._spool.put(row), number == numbers[0], number)
                for row, number in zip(site.rows, numbers, strict=True)
            ],
        )

    @property
    def has_sites(self) -> bool:
        """False where the jobs are only scripts' or functions'."""
        return "probe" in self.kinds or self.kinds <= {None}

    @property
    def about_modules(self) -> bool:
        return self.totals.modules_checked > 0

    @property
    def noun(self) -> str:
        return "site" if self.has_sites else "job"

    @property
    def grouping_column(self) -> str | None:
        return find_column(self.view.group_by, self.columns) if self.view.group_by and self.columns else None

    def shown_columns(self) -> list[str]:
        """The list's columns for a table: those asked for, or else the one that groups and the owner."""
        names = self.view.columns or filter(None, (self.view.group_by, owner_column(self.columns)))
        shown = dict.fromkeys(find_column(name, self.columns) for name in names if self.columns)
        # A column that has one value throughout says no more than the title.
        chosen = Counter(find_column(name, self.columns) for name, _ in self.whose if self.columns)
        return [name for name in shown if self.view.columns or chosen[name] != 1]

    def lines(self) -> Iterator[bytes]:
        """Each listed row as JSON, in the order of the list."""
        found = self._database.execute(f"SELECT own FROM rows WHERE row_listed ORDER BY {_LIST_ORDER}")
        return (self._spool.line(place) for (place,) in found)

    def rows_with_speakers(self) -> Iterator[tuple[Row, Row, bool]]:
        """Each row of the listed sites, in order, with its speaker and whether it is the main row."""
        query = f"SELECT own, speaker, is_main FROM rows WHERE site_listed ORDER BY {_LIST_ORDER}"
        for own, speaker, is_main in self._database.execute(query):
            row = self._spool.get(own)
            yield row, row if speaker == own else self._spool.get(speaker), is_main

    def speakers(self) -> Iterator[Row]:
        """One row for each site, listed or not, in no particular order."""
        found = self._database.execute("SELECT speaker FROM rows WHERE is_main")
        return (self._spool.get(place) for (place,) in found)

    def worst_first(self, limit: int | None) -> Iterator[tuple[str, Site]]:
        """The worst `limit` of the listed sites, each with its group, and group by group."""
        worst = f"SELECT * FROM rows WHERE is_main AND site_listed ORDER BY {_WORST_FIRST} LIMIT ?"
        order = f"site_group = '', site_group, {_WORST_FIRST}"
        query = f"SELECT site_group, speaker, members FROM ({worst}) ORDER BY {order}"
        for group, speaker, members in self._database.execute(query, [limit or -1]):
            row = self._spool.get(speaker)
            yield group, Site(row, [row] if members is None else self._spool.get(members))

    def parts(self, column: str) -> Iterator[tuple[str, Iterator[Row]]]:
        """Each value of `column`, as the list spells it, with its rows.

        An alias whose own cell is empty goes with its site.
        """

        def keyed() -> Iterator[tuple[str, int]]:
            query = "SELECT own, speaker FROM rows ORDER BY position, number"
            for own, speaker in self._database.execute(query):
                cells = (cell(self._spool.get(place)["columns"], column) for place in (own, speaker))
                yield self._spell(next(filter(None, cells), "")), own

        self._database.execute("CREATE TABLE parts (part, own)")
        self._database.executemany("INSERT INTO parts VALUES (?,?)", keyed())
        found = self._database.execute("SELECT part, own FROM parts ORDER BY part, rowid")
        for part, members in itertools.groupby(found, lambda pair: pair[0]):
            yield self.spellings[part], (self._spool.get(own) for _, own in members)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        for temporary in (self._database, self._finder, self._spool):
            temporary.close()
        if isinstance(error, sqlite3.OperationalError):
            raise DropqueueError(
                f"cannot keep the report in the temporary folder (TMPDIR): {error}"
            ) from None
