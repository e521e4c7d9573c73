"""Turns the queue's entries into one stream of rows, and that into a table, CSV, JSON, HTML or a diff.

The command line imports this file for every command, so it holds only the names that options accept.
"""

from collections.abc import Collection, Iterable
from typing import Any

from dropqueue.errors import DropqueueError
from dropqueue.text import printable

Row = dict[str, Any]

FORMATS = ("table", "csv", "json", "jsonl", "html")

# What --status accepts: a row's status or outcome, what an uncertain site may be, or the state of a job.
STATUSES = (
    *("insecure", "unsupported", "outdated", "current", "uncertain"),
    *("maybe-insecure", "maybe-unsupported", "maybe-outdated"),
    *("drupal", "not-drupal", "blocked", "unreachable", "invalid"),
    *("completed", "failed", "unfinished"),
)

# What --fail-on accepts. Each of the first four includes those before it.
LEVELS = ("certainly-insecure", "insecure", "unsupported", "outdated", "failed")


def parse_statuses(values: Iterable[str], known: Collection[str] = STATUSES) -> set[str]:
    """What --status or --fail-on options name; one option may list several, with commas."""
    names = {name.strip().lower() for value in values for name in value.split(",")}
    if unknown := sorted(names.difference(known)):
        raise DropqueueError(f"unknown status '{printable(unknown[0])}'; use {', '.join(known)}")
    return names


def find_column(name: str, columns: Collection[str]) -> str:
    """The column of the list that --group-by means, whatever its letter case."""
    for column in columns:
        if column.strip().casefold() == name.strip().casefold():
            return column
    known = f"it has {', '.join(columns)}" if columns else "it has only the jobs"
    raise DropqueueError(printable(f"the list has no column '{name}' to group by; {known}"))
