"""The monitor's reset, and the token by which it knows a restart from a fresh start."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from dropqueue.batches.queue import Queue
from dropqueue.errors import DropqueueError
from dropqueue.log import log, log_outage
from dropqueue.queue.status import Batch
from dropqueue.text import count


@dataclass
class Token:
    """Fixed by a manifest, or kept in a file that outlives a restart but not `docker-compose down`."""

    fixed: str | None = None
    file: Path | None = None

    def read(self) -> str:
        if self.fixed or not self.file or not self.file.exists():
            return self.fixed or ""
        return self.file.read_text().strip()

    def read_or_make(self) -> str:
        if self.file and not self.read():
            self.file.write_text(os.urandom(12).hex())
        return self.read()


def reset_at_start(queue: Queue, token: Token) -> None:
    """Empty the lists, unless the monitor is restarting amid unfinished work."""
    try:
        archived = queue.reset(token.read_or_make(), patience=float("inf"), on_wait=log_outage)
    except OSError as error:
        raise DropqueueError(f"cannot keep the batch token in {token.file}: {error.strerror}") from None
    if archived:
        log.info(set_aside(archived))


def restore_token(queue: Queue, token: Token) -> None:
    """Put the token back if Redis has lost its data, or `add` would wait for a reset that never comes."""
    if token.read() and not queue.token():
        queue.redis.command("HSETNX", queue.redis.prefix + "meta", "token", token.read())


def set_aside(batch: Batch) -> str:
    return (
        f"Set aside {batch.finished:,} finished and {count(batch.unfinished, 'unfinished job')} "
        f"as batch {batch.number}. To bring them back: dropqueue resume {batch.number}"
    )


def wait_for_reset(queue: Queue, token: Token, patience: float = 20) -> None:
    """Beside a monitor that is still starting, jobs would go straight into the archive."""
    deadline = time.monotonic() + patience
    while (token.fixed or token.file) and not (token.read() and queue.token() == token.read()):
        if time.monotonic() > deadline:
            raise DropqueueError(
                "nothing was queued: no monitor with this batch token has reset the lists. "
                "Under Compose, use `docker-compose exec monitor`, not `run`"
            )
        time.sleep(0.05)
