"""The words that the terminal table, the HTML page and the diff share."""

import datetime

import msgspec

from dropqueue.drupal.judge.releases import FRESH_DAYS
from dropqueue.drupal.judge.verdict import version_text
from dropqueue.reports import Row
from dropqueue.reports.rows import today
from dropqueue.reports.totals import RANK, Totals
from dropqueue.text import count


def release_data(date: datetime.date, totals: Totals) -> str:
    """The data's date and, where it matters, its age."""
    age = (today() - date).days
    if age <= FRESH_DAYS or not any(RANK[stands] <= RANK["maybe outdated"] for stands in totals):
        return f"Release data of {date}."
    return (
        f"Release data of {date} is {duration(age)} old, so no site counts as current "
        "and later advisories are missing. Run: dropqueue update"
    )


def duration(days: int) -> str:
    if days >= 730:
        return count(int(days / 365.25 + 0.01), "year")
    return count(int(days / 30.4), "month") if days >= 61 else count(days, "day")


def version(row: Row) -> str:
    return (version_text(row) or "unknown") if row.get("outcome") == "drupal" else ""


def behind(row: Row) -> str:
    """For example "47 releases, 9 years". For a range it is the least that the site can be behind."""
    releases, days = row.get("releases_behind"), row.get("days_behind")
    if not releases:
        ended = row.get("support_ends")
        return f"support ended {ended[:4]}" if ended and ended <= today().isoformat() else ""
    text = count(releases, "release") if row["version"] else f"{releases}+ releases"
    return f"{text}, {duration(days)}" if days else text


def result(row: Row) -> str:
    """What a script printed or a function returned."""
    value = row.get("output", row.get("result"))
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def notes(row: Row) -> list[str]:
    """What the reader has to know before trusting the row."""
    found = []
    if row.get("redirected_to"):
        found.append(f"redirects to {row['redirected_to']}: the answer is that site's")
    if row["error"]:
        found.append(row["error"])
    return found
