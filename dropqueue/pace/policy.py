"""How many probes a server may have at once. `adjust` is the whole policy; the other modules apply it."""

import enum
from typing import NamedTuple

import msgspec

PER_HOST = 400  # the default ceiling. Only a server that never slows down, such as a CDN's, gets near it
START = 2
# Seconds for which a server may turn every probe away before we stop putting that down to our pace. The
# long one is for rate limits, which commonly count by the minute, and for a backlog of slow pages.
_SHORT_PATIENCE, _LONG_PATIENCE = 10.0, 65.0
_LIMIT_WHILE_REFUSING, _LIMIT_WHILE_SILENT = 8, 32
_SHORTEST_GAP, _LONGEST_GAP = 0.05, 8.0
_FIRST_SAMPLES = 6
_JITTER = 0.02  # seconds by which any two replies may differ


class Reception(enum.Enum):
    """How a server received one probe."""

    SERVED = enum.auto()
    THROTTLED = enum.auto()  # it said that we ask too often
    REFUSED = enum.auto()  # by a status such as 503, by dropping the connection, or by stalling half way
    TIMED_OUT = enum.auto()  # with no page at all


class Sample(NamedTuple):
    """What one probe learnt of one server."""

    reception: Reception
    seconds: float  # its slowest reply or, after a refusal, the wait that the server asked for
    load: int  # the fleet's probes at the server when it began, itself included
    began: float
    refused: float = 0  # when this server last turned this job away, if ever


class Pace(msgspec.Struct):
    """What the fleet has learnt of one server. Times are by Redis's clock."""

    limit: float = START  # probes at once
    gap: float = 0  # seconds from one probe's start to the next
    paused_until: float = 0
    patient_until: float = 0  # set while it turns every probe away
    served: float = 0  # when the latest probe that it served began
    slowed: float = 0  # when we last came down
    capacity: float = 0  # a little under the load at which it last struggled
    # Above 0, it has lately served jobs that it had refused, so it refuses by load. Below 0, it has refused
    # the same jobs again while serving others, so it has broken sites.
    by_load: int = 0
    refusals: float = 0  # of jobs at their first try, less one for every four that it served
    samples: int = 0
    usual: float = 0  # seconds for a reply under light load
    recent: float = 0  # seconds for a reply lately
    last: float = 0
    spread: float = 0  # how much one reply's time differs from the next

    @property
    def too_slow(self) -> float:
        return 1.25 * self.usual + self.spread + _JITTER

    def given_up(self, now: float) -> bool:
        return 0 < self.patient_until <= now

    def blames_load(self, refusal: Sample, now: float) -> bool:
        """Whether going slower might have avoided a refusal or a time-out."""
        if self.given_up(now):
            return False
        if self.by_load > 0:
            return True
        # Broken sites are few among the others, whereas a limit turns away many jobs.
        many = self.refusals > 2 + self.limit / 4
        if refusal.refused:
            return many and refusal.reception is Reception.THROTTLED and refusal.refused > self.served
        return many or self.by_load == 0


def adjust(pace: Pace, sample: Sample, now: float) -> None:
    """Change `pace` by what one probe saw."""
    served = sample.reception is Reception.SERVED
    if not served and not pace.patient_until:
        pace.patient_until = now + _patience(pace, sample.reception)
    if pace.given_up(now):
        # Going slower does not help a server that serves nobody, and each of its sites is owed a row.
        stuck = _LIMIT_WHILE_SILENT if sample.reception is Reception.TIMED_OUT else _LIMIT_WHILE_REFUSING
        pace.limit, pace.gap, pace.by_load = START if served else stuck, 0, 0
        if not served:
            return

    pace.refusals = max(pace.refusals - 0.25, 0) if served else pace.refusals + (not sample.refused)
    # A job's next try tells whether it was refused because of the load or because its site is broken.
    if served:
        pace.served, pace.patient_until = max(pace.served, sample.began), 0
        pace.by_load = min(max(pace.by_load, 0) + 3, 12) if sample.refused else pace.by_load
    elif 0 < sample.refused < pace.served:
        pace.by_load = max(pace.by_load - 1, -1)
    # A probe that began before we last came down speaks of a pace that we have already left.
    if sample.began < pace.slowed or not (served or pace.blames_load(sample, now)):
        return

    if served and _time_reply(pace, sample) <= pace.too_slow:
        # Go up only while the limit is in use: slowly near the capacity, and by doubling far from it.
        pace.gap = pace.gap * 0.85 if pace.by_load > 0 and pace.gap > _SHORTEST_GAP / 10 else 0
        if not pace.gap and pace.limit < 2 * sample.load + 1 and sample.seconds <= pace.too_slow:
            distance = abs(pace.limit - pace.capacity) * (0.3 if pace.capacity else 1)
            pace.limit += min(1, (0.5 + distance) / pace.limit)
        return

    # Come down by half at once. If even one probe at a time is refused, leave gaps between them.
    if not served and pace.limit == 1 and sample.reception is not Reception.TIMED_OUT:
        pace.gap = min(max(2 * pace.gap, _SHORTEST_GAP), _LONGEST_GAP)
    if not served and (pace.by_load > 0 or pace.gap):
        pace.paused_until = now + max(pace.gap, sample.seconds)
    load = min(pace.limit, sample.load)
    if served or pace.by_load > 0:
        pace.capacity = 0.75 * load
    pace.limit, pace.slowed, pace.recent = max(load / 2, 1), now, pace.usual


def _patience(pace: Pace, reception: Reception) -> float:
    if pace.served:
        return _SHORT_PATIENCE if reception is Reception.REFUSED else _LONG_PATIENCE
    return 0 if reception is Reception.TIMED_OUT else _SHORT_PATIENCE


def _time_reply(pace: Pace, sample: Sample) -> float:
    """Take one reply's time into the running averages, and return the recent one."""
    if pace.samples:
        pace.spread += (abs(sample.seconds - pace.last) - pace.spread) / min(pace.samples, 30)
    pace.samples, pace.last = pace.samples + 1, sample.seconds
    if pace.samples <= _FIRST_SAMPLES or sample.load <= START:
        pace.recent = pace.usual = pace.usual + (sample.seconds - pace.usual) / min(pace.samples, 8)
    else:
        pace.recent += (sample.seconds - pace.recent) / max(pace.limit / 2, 6)
        if pace.recent < pace.usual - pace.spread / 2:  # what we took for usual was already slow
            pace.usual += (pace.recent - pace.usual) / 4
    return pace.recent
