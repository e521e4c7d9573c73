"""A worker's side of the protocol. Every call is harmless to repeat."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from dropqueue.queue.connection import Connection


class Claimed(NamedTuple):
    ticket: bytes
    job: bytes
    errors: int  # earlier attempts that failed
    suspect: int  # 1 if it must run alone, because it was in two crashes


class Claim(NamedTuple):
    jobs: list[Claimed]
    waiting: int  # what is left in `queue`
    open: bool  # whether this worker may take fresh jobs


class Finish(NamedTuple):
    ticket: bytes
    kind: str
    answer: bytes  # JSON
    error: str = ""
    retry_in_ms: int | str = ""


def _claimed(reply: list[Any]) -> list[Claimed]:
    return list(map(Claimed, reply[0::4], reply[1::4], reply[2::4], reply[3::4]))


class Lease:
    """Holds jobs in the name of one worker, for as long as its heart beats."""

    def __init__(self, connection: Connection, worker: str) -> None:
        self.redis = connection
        self.worker = worker
        self._claimed_at = 0  # by Redis's clock, in milliseconds

    def wait(self, room: int, seconds: float) -> Claim:
        """Block until there is a job, then claim.

        The claim is sent right behind the pop, which saves a round trip, and has Redis record the job
        even if this worker has frozen meanwhile.
        """
        queue, run, _ = self.redis.lists
        pop_ends = self._claimed_at + seconds * 1000 - 2
        pop = ("BRPOPLPUSH", queue, run, seconds)
        popped, reply = self.redis.command_then_script(pop, "claim", self.worker, room, 1, pop_ends)
        return self._read(reply) if reply else self.claim(room, popped)

    def claim(self, room: int, popped: bytes | None = None, *, share: bool = True) -> Claim:
        extra = () if popped is None else (popped,)
        return self._read(self.redis.script("claim", self.worker, room, int(share), "", *extra))

    def _read(self, reply: list[Any]) -> Claim:
        self._claimed_at = reply[0]
        return Claim(_claimed(reply[3:]), reply[1], bool(reply[2]))

    def recall(self, tickets: Iterable[bytes]) -> list[Claimed]:
        return _claimed(self.redis.script("recall", *tickets))

    def start(self, tickets: Iterable[bytes]) -> None:
        self.redis.script("start", "", *tickets)

    def finish(self, results: Iterable[Finish]) -> int:
        accepted: int = self.redis.script("finish", self.worker, *[part for one in results for part in one])
        return accepted

    def postpone(self, tickets: Iterable[bytes]) -> None:
        self.redis.script("postpone", *tickets)

    def beat(self, slots: int) -> tuple[set[bytes], dict[str, str]]:
        """The tickets that this worker owns, and the state that each task was asked to stop in."""
        owned, stops = self.redis.script("beat", self.worker, slots)
        words = [word.decode(errors="replace") for word in stops]
        return set(owned), dict(zip(words[0::2], words[1::2], strict=True))

    def leave(self, *, died: bool = False) -> int:
        """Put every job held at the front of `queue`, and return how many."""
        returned: int = self.redis.script("leave", self.worker, int(died))
        return returned
