"""The words that the terminal table, the HTML page and the diff share."""

import msgspec

from dropqueue.drupal.verdict import version_text
from dropqueue.reports import Row
from dropqueue.text import count

UNCERTAIN = "An uncertain site may be current, but the release data cannot confirm it: run dropqueue update."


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
        return ""
    least = "" if row["version"] else "+"
    text = f"{releases}+ releases" if least else count(releases, "release")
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
    if row.get("exit_status") and str(row["exit_status"]) not in (row["error"] or ""):
        found.append(f"exit status {row['exit_status']}")
    return found
