"""Where each row stands, from worst to best, and what --status and --fail-on make of that."""

from collections import Counter
from collections.abc import Set

from dropqueue.errors import DropqueueError
from dropqueue.reports import LEVELS, Row
from dropqueue.text import printable

NO_ANSWER = ("failed", "unreachable", "blocked", "invalid", "unfinished")
# Every row has exactly one standing, so totals add up to the jobs given.
WORST_FIRST = (
    "insecure",
    "unsupported or insecure",
    "maybe insecure",
    "unsupported",
    "maybe unsupported",
    "outdated",
    "maybe outdated",
    *NO_ANSWER,
    "current",
    "not Drupal",
    "completed",
)
RANK = {name: rank for rank, name in enumerate(WORST_FIRST)}

_FAILING = {
    "certainly-insecure": ("insecure",),
    "insecure": WORST_FIRST[: RANK["maybe insecure"] + 1],
    "unsupported": WORST_FIRST[: RANK["maybe unsupported"] + 1],
    "outdated": WORST_FIRST[: RANK["maybe outdated"] + 1],
    "failed": NO_ANSWER,
}


def standing(row: Row) -> str:
    """The row in a word or three. An uncertain site goes by the worst that it may be."""
    if row["state"] not in ("Completed", "Failed"):
        return "unfinished"
    outcome: str | None = row.get("outcome")
    if outcome is None:
        return "failed" if row["state"] == "Failed" or row["error"] else "completed"
    if outcome != "drupal":
        return "not Drupal" if outcome == "not-drupal" else outcome
    best, worst = row["best_case"], row["worst_case"]
    if best == worst:
        return str(worst)
    return "unsupported or insecure" if (best, worst) == ("unsupported", "insecure") else f"maybe {worst}"


def matches(row: Row, statuses: Set[str]) -> bool:
    """Whether --status lets the row through."""
    status = row.get("status")
    names = [status, row.get("outcome"), row["state"].lower(), standing(row)]
    if status == "uncertain":
        names.append(f"maybe-{row['worst_case']}")
    return not statuses.isdisjoint(names)


class Totals(Counter[str]):
    """How many jobs have each standing."""

    def worst_first(self) -> list[tuple[str, int]]:
        return [(name, self[name]) for name in WORST_FIRST if self[name]]

    def reaches(self, level: str) -> bool:
        """Whether --fail-on `level` should fail the command."""
        if level not in LEVELS:
            raise DropqueueError(f"unknown level '{printable(level)}'; use {', '.join(LEVELS)}")
        return any(self[name] for name in _FAILING[level])
