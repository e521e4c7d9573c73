"""Log lines, on standard error."""

import sys
from contextlib import suppress

from dropqueue.text import mask, printable


def log(line: str) -> None:
    # One write, so that lines from many threads do not mix. A closed log must not stop the work.
    with suppress(OSError, ValueError):
        sys.stderr.write(printable(line) + "\n")


def brief(text: str, length: int, job: str) -> str:
    """Masks before it cuts: half a URL would no longer show where its password is."""
    text = printable(mask(text, job)[: length + 2048])
    return text if len(text) <= length else text[:length] + "..."


def log_outage(error: Exception) -> None:
    log(f"Waiting for Redis: {error}")
