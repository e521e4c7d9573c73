"""What a reader asks of a report: which rows, in which groups, under which title."""

import datetime
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dropqueue.drupal.judge.facts import CORE, Advisory
from dropqueue.drupal.judge.projects import Project
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.reports import parse_statuses
from dropqueue.reports.columns import cell, column_key, fold
from dropqueue.reports.row import Row
from dropqueue.reports.totals import own_standing, standing
from dropqueue.text import printable

# Sites by standing on each day, oldest first.
Trend = Sequence[tuple[datetime.date, Mapping[str, int]]]


@dataclass(frozen=True)
class View:
    """The options that shape a report. The default shows every site."""

    # These choose the rows that the report is about. Its totals count no others.
    where: Sequence[tuple[str, str]] = ()  # pairs of a column and a value
    split_by: str | None = None
    # These choose the rows that are listed.
    statuses: Set[str] = frozenset()
    advisories: Sequence[str] = ()  # Drupal's ids or CVEs
    modules: Sequence[str] = ()

    group_by: str | None = None
    columns: Sequence[str] = ()  # of the list's, to show in tables and pages
    title: str | None = None
    everything: bool = False  # False lets a table or a page stop after the worst rows
    trend: Trend = ()
    watched: Set[str] = frozenset()  # the names of the sites that the trend counts

    @classmethod
    def parse(
        cls,
        *,
        status: Iterable[str] = (),
        advisory: Iterable[str] = (),
        module: Iterable[str] = (),
        where: Iterable[str] = (),
        columns: Iterable[str] = (),
        group_by: str | None = None,
        split_by: str | None = None,
        title: str | None = None,
        all: bool = False,
    ) -> "View":
        """From the options of the same names, as they were typed."""
        return cls(
            where=list(map(_condition, where)),
            split_by=split_by,
            statuses=parse_statuses(status),
            advisories=_names(advisory),
            modules=_names(module),
            group_by=group_by,
            columns=_names(columns),
            title=title,
            everything=all,
        )

    def named_columns(self) -> list[str]:
        names = [*(column for column, _ in self.where), self.split_by, self.group_by, *self.columns]
        return [name for name in names if name]

    def covers(self, row: Row) -> bool:
        """Whether, in each column that `where` names, the row has one of the values given."""
        found = {
            column_key(name) for name, value in self.where if fold(cell(row["columns"], name)) == fold(value)
        }
        return all(column_key(name) in found for name, _ in self.where)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not (equals and column.strip()):
        raise DropqueueError(f"--where takes COLUMN=VALUE, not '{printable(text)}'")
    return column.strip(), value.strip()


def _names(values: Iterable[str]) -> list[str]:
    return [
        name.strip() for value in values for name in value.split(",") if name.strip() or not value.strip()
    ]


class Exposure(StrEnum):
    """Where a site stands towards one advisory, unless it is known to be clear of it."""

    AFFECTED = "affected"
    MAYBE_AFFECTED = "maybe affected"
    UNREACHED = "unreached"
    UNCHECKED = "core only"  # the advisory is a module's, and the site's modules were not judged


def exposure(row: Row, advisory: Advisory) -> Exposure | None:
    if advisory.id in row["advisories"]:
        return Exposure.AFFECTED
    if advisory.id in row["possible_advisories"]:
        return Exposure.MAYBE_AFFECTED
    if row["site"] is None or row["outcome"] == "not-drupal":
        return None
    if row["outcome"] != "drupal":
        return Exposure.UNREACHED
    if advisory.project == CORE:
        return None if row["candidates"] else Exposure.MAYBE_AFFECTED
    # The page shows the project, but not its version. Drupal 7's project of that name is other code.
    project = project_of(row, advisory.project)
    if project and project["source"] == "page" and (row["major"] or 8) >= 8:
        return Exposure.MAYBE_AFFECTED
    return None if row["modules_checked"] else Exposure.UNCHECKED


def project_of(row: Row, name: str) -> Project | None:
    """The row's project with this machine name, from any vendor."""
    found = (one for one in row["projects"] if name in (one["name"], one["name"].rpartition("/")[2]))
    return next(found, None)


class Selection(NamedTuple):
    """Which rows are listed: those that match each kind of name in at least one."""

    statuses: Set[str]
    advisories: list[Advisory]
    modules: list[str]

    @classmethod
    def of(cls, view: View, data: ReleaseData) -> "Selection":
        advisories: dict[str, Advisory] = {}
        for name in view.advisories:
            if not (found := data.find_advisories(name)):
                # An empty list would read as "no site is affected".
                raise DropqueueError(
                    f"the release data has no advisory '{printable(name)}'. {data.describe(True)}"
                )
            advisories.update((advisory.id, advisory) for advisory in found)
        modules = [fold(name).removeprefix("drupal/").replace(" ", "_") for name in view.modules]
        return cls(view.statuses, list(advisories.values()), list(dict.fromkeys(modules)))

    def lists(self, row: Row) -> bool:
        if self.statuses and self.statuses.isdisjoint(_status_names(row)):
            return False
        if self.advisories and {exposure(row, one) for one in self.advisories} <= {None, Exposure.UNCHECKED}:
            return False
        return not self.modules or any(project_of(row, name) for name in self.modules)


def _status_names(row: Row) -> list[str | None]:
    """Every name by which --status can ask for the row."""
    maybe = f"maybe-{row['worst_case']}" if row["status"] == "uncertain" else None
    return [row["status"], maybe, row["outcome"], row["state"].lower(), standing(row), own_standing(row)]
