"""Plays a list of names against a modelled server in simulated time, to test the policy alone."""

import heapq
import itertools
import random
from collections import Counter, deque
from typing import NamedTuple

from dropqueue.pace.policy import PER_HOST, Pace, Reception, Sample, adjust


class Played(NamedTuple):
    seconds: float
    work: float  # the seconds of page making that were asked for
    waits: list[float]  # how long a visitor would have waited for a free PHP worker, sorted
    refusals: Counter  # by name
    peak: int

    def wait_at(self, percentile):
        return self.waits[len(self.waits) * percentile // 100]


def play(
    names,
    page=lambda dice: 1.0,
    *,
    pool=10_000,
    refuses=lambda name, now, running: False,
    refusal=Reception.THROTTLED,
    seed=0,
    tries=9,
):
    dice, pace, now = random.Random(seed), Pace(), 1000.0
    line, events, order = deque(range(names)), [], itertools.count()
    free_at, refusals, waits = [0.0] * pool, Counter(), []
    again, refused = deque(), {}
    running = peak = work = visit = 0
    while line or again or events:
        while (line or again) and running < min(int(pace.limit), PER_HOST) and now >= pace.paused_until:
            name = (again or line).popleft()
            running += 1
            peak, pace.paused_until = max(peak, running), now + pace.gap
            if refuses(name, now - 1000, running):
                end, reception, seconds = now + 0.01, refusal, 0
            else:
                cost = page(dice)
                end = max(now, free_at[0]) + cost
                heapq.heapreplace(free_at, end)
                reception, seconds, work = Reception.SERVED, end - now, work + cost
            sample = Sample(reception, seconds, running, now, refused.get(name, 0))
            heapq.heappush(events, (end, next(order), name, sample))
        if (line or again) and now < pace.paused_until and not (events and events[0][0] < pace.paused_until):
            now = pace.paused_until
            continue
        now, _, name, sample = heapq.heappop(events)
        while 1000 + visit < now:
            waits.append(max(free_at[0] - 1000 - visit, 0))
            visit += 0.1
        if sample is None:
            again.append(name)
            continue
        running -= 1
        adjust(pace, sample, now)
        if sample.reception is not Reception.SERVED:
            refusals[name] += 1
            refused[name] = now
            if refusals[name] < tries:
                heapq.heappush(events, (now + 1, next(order), name, None))
    return Played(now - 1000, work, sorted(waits), refusals, peak)
