"""The package's logger, and the handler by which commands write it to standard error."""

import logging
import sys
from contextlib import suppress

from dropqueue.text import mask, printable

log = logging.getLogger("dropqueue")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # One write, so that lines from many threads do not mix. A closed log must not stop the work.
        with suppress(OSError, ValueError):
            sys.stderr.write(printable(record.getMessage()) + "\n")


def log_to_stderr() -> None:
    """For a process of our own. A program that uses the library routes the logger as it likes."""
    log.handlers = [_StandardError()]
    log.setLevel(logging.INFO)
    log.propagate = False


def brief(text: str, length: int, job: str) -> str:
    """Masks before it cuts: half a URL would no longer show where its password is."""
    text = printable(mask(text, job)[: length + 2048])
    return text if len(text) <= length else text[:length] + "..."


def log_outage(error: Exception) -> None:
    log.warning(f"Waiting for Redis: {error}")
