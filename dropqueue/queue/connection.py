"""Talks to Redis: runs the Lua scripts, and turns every fault into a one-line error."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import redis
from redis.commands.core import Script
from redis.exceptions import NoScriptError

from dropqueue.errors import DropqueueError
from dropqueue.queue.states import TRANSITIONS

DEFAULT_URL = "redis://localhost:6379/0"
FORMAT = 1
PREFIX = "dropqueue:"
_PASSING_REPLIES = ("BUSY", "MISCONF", "OOM", "READONLY", "MASTERDOWN")

T = TypeVar("T")


class RedisAway(DropqueueError):
    """Redis did not answer. The call may or may not have taken effect."""


class BatchChanged(DropqueueError):
    """Finished jobs were moved while they were being read."""


OnWait = Callable[[RedisAway], None]


@cache
def _source(name: str) -> str:
    package = Path(__file__).parent.parent
    table = ", ".join(
        f"{state} = {{{', '.join(f'{target} = true' for target in targets)}}}"
        for state, targets in TRANSITIONS.items()
    )
    constants = f"local FORMAT, TRANSITIONS = '{FORMAT}', {{{table}}}\n"
    files = (next(package.glob(f"*/lua/{part}.lua")) for part in ("common", name))
    return constants + "".join(file.read_text("utf-8") for file in files)


class Connection:
    """One set of the three lists. Nothing is sent twice unless the caller asks: see `insist`."""

    def __init__(self, url: str | None, password: str | None = None, *, lane: str = "") -> None:
        url = url or os.environ.get("DROPQUEUE_REDIS_URL") or DEFAULT_URL
        try:
            self.client = redis.Redis.from_url(
                url, password=password, socket_timeout=5, socket_connect_timeout=2, protocol=2
            )
            self.client.connection_pool.make_connection()  # refuses unknown options, without connecting
        except (ValueError, TypeError, redis.RedisError):
            # The library's message may quote part of the password.
            raise DropqueueError(
                "the Redis URL must look like redis://:PASSWORD@HOST:6379/0, rediss://... or unix:///PATH, "
                "with special characters in the password percent-encoded"
            ) from None
        options = self.client.connection_pool.connection_kwargs
        self.address = options.get("path") or f"{options.get('host')}:{options.get('port', 6379)}"
        self.prefix = PREFIX + lane
        self.lists = [(self.prefix if lane else "") + name for name in ("queue", "run", "done")]
        self._scripts: dict[str, Script] = {}
        self._used: list[Any] = []  # connections that go back to the pool at the next call

    def script(self, name: str, *arguments: Any) -> Any:
        return self._guard(self._script(name), self.lists, (self.prefix, *arguments))

    def command_then_script(self, command: tuple[Any, ...], name: str, *arguments: Any) -> tuple[Any, Any]:
        """Both replies, in one round trip. The script's is None if Redis has forgotten the script."""
        script = ("EVALSHA", self._script(name).sha, len(self.lists), *self.lists, self.prefix, *arguments)
        replies: tuple[Any, Any] = self._guard(self._send_pair, command, script)
        return replies

    def _send_pair(self, *commands: tuple[Any, ...]) -> tuple[Any, Any]:
        # A pipeline would do, but its tidying up comes between a job's arrival and its start.
        pool: Any = self.client.connection_pool
        with suppress(IndexError):
            pool.release(self._used.pop())
        link: Any = pool.get_connection()
        first = None
        try:
            link.send_packed_command(link.pack_commands(commands))
            first = link.read_response()
            return first, link.read_response()
        except NoScriptError:
            return first, None
        except BaseException:
            link.disconnect()  # a reply may be left unread
            raise
        finally:
            self._used.append(link)

    def _script(self, name: str) -> Script:
        if name not in self._scripts:
            self._scripts[name] = self.client.register_script(_source(name))
        return self._scripts[name]

    def command(self, *arguments: Any) -> Any:
        return self._guard(self.client.execute_command, *arguments)

    def _guard(self, send: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return send(*arguments)
        except redis.AuthenticationError:
            raise DropqueueError(f"Redis at {self.address} refused the password, or wants one") from None
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            raise RedisAway(f"cannot reach Redis at {self.address}: {error}") from None
        except ValueError as error:  # such as an option of the URL that is out of range
            raise DropqueueError(f"cannot send to Redis at {self.address}: {error}") from None
        except redis.RedisError as error:
            raise self._explain(error) from None

    def _explain(self, error: redis.RedisError) -> DropqueueError:
        reply = str(error).removeprefix("ERR ")
        if reply.startswith("FORMAT "):
            return DropqueueError(
                f"Redis at {self.address} holds dropqueue data of format {reply[7:]}, and this release "
                f"reads format {FORMAT}. Nothing was changed; upgrade dropqueue"
            )
        if reply.startswith("CHANGED"):
            return BatchChanged("a retry, resume or reset changed the batch while it was read; try again")
        passing = isinstance(error, redis.OutOfMemoryError | redis.ReadOnlyError) or any(
            word in reply for word in _PASSING_REPLIES
        )
        return (RedisAway if passing else DropqueueError)(f"Redis at {self.address} answered: {reply}")


def insist(call: Callable[[], T], seconds: float = 60, on_wait: OnWait | None = None) -> T:
    """Repeat a call that is harmless to repeat until Redis answers it. `on_wait` hears the first fault."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except RedisAway as error:
            if time.monotonic() > deadline:
                raise
            if on_wait:
                on_wait(error)
                on_wait = None
            time.sleep(0.1)
