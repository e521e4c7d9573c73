"""The policy alone, against modelled servers in simulated time. Pages take about a second."""

from collections import Counter

import pytest

from dropqueue.pace.policy import START, Pace, Reception, Sample, adjust
from tests.pace.model import play

PAGES = {
    "all alike": lambda dice: dice.uniform(0.9, 1.1),
    "each its own": lambda dice: dice.uniform(0.3, 1.7),
}


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("pool", [10, 30])
def test_a_pool_of_php_workers_is_kept_busy_and_its_visitors_barely_wait(pool, page):
    played = play(2000, PAGES[page], pool=pool)
    assert played.seconds < 2 * played.work / pool
    assert played.wait_at(95) < 1


@pytest.mark.parametrize("page", PAGES)
def test_an_address_with_no_limit_takes_under_three_times_as_long_as_400_slots_would(page):
    assert play(2000, PAGES[page]).seconds < 3 * (2000 / 400 + 1)


def test_a_job_that_is_refused_again_while_nobody_is_served_slows_the_server():
    pace = Pace(limit=1, gap=1, served=990, refusals=30)
    adjust(pace, Sample(Reception.THROTTLED, 0, load=1, began=999, refused=995), now=1000)
    assert pace.gap == 2


def test_broken_sites_do_not_slow_their_neighbours_for_long():
    assert (
        play(2000, refuses=lambda name, *_: name % 10 == 5, refusal=Reception.REFUSED, tries=4).seconds < 25
    )


def token_bucket(rate):
    tokens, last = rate, 0

    def refuses(name, now, running):
        nonlocal tokens, last
        tokens, last = min(rate, tokens + (now - last) * rate), now
        tokens -= (allowed := tokens >= 1)
        return not allowed

    return refuses


def by_the_minute(most):
    asked = Counter()
    return lambda name, now, running: asked.update([now // 60]) or asked[now // 60] > most


@pytest.mark.parametrize(
    ("limit", "page", "least_seconds"),
    [
        (lambda: lambda name, now, running: running > 20, 1, 50),
        (lambda: token_bucket(10), 0.01, 100),
        (lambda: by_the_minute(200), 0.05, 240),
    ],
    ids=["20 at once", "10 a second", "200 a minute"],
)
def test_under_a_limit_no_job_is_refused_often(limit, page, least_seconds):
    played = play(1000, lambda dice: page, refuses=limit())
    assert max(played.refusals.values()) <= 3
    assert played.seconds < 2 * least_seconds


@pytest.mark.parametrize(
    ("since", "most_seconds"), [(0, 40), (4, 100)], ids=["from the start", "after a while"]
)
def test_a_server_that_refuses_everything_is_given_up_on(since, most_seconds):
    assert play(2000, refuses=lambda name, now, running: now >= since, tries=4).seconds < most_seconds


@pytest.mark.parametrize("reception", [Reception.REFUSED, Reception.THROTTLED, Reception.TIMED_OUT])
def test_one_round_of_setbacks_halves_the_limit_once(reception):
    pace = Pace(limit=40, served=999)
    for _ in range(10):
        adjust(pace, Sample(reception, 0, load=40, began=999), now=1000)
    assert pace.limit == 20


def test_a_limit_that_is_not_in_use_does_not_grow():
    pace = Pace()
    for second in range(1, 500):
        adjust(pace, Sample(Reception.SERVED, 0.1, load=1, began=second), second)
    assert pace.limit <= START + 1


def test_a_server_that_limits_by_load_is_left_alone_for_as_long_as_it_asks():
    pace = Pace(limit=8, served=999, by_load=3)
    adjust(pace, Sample(Reception.REFUSED, 30, load=8, began=999), now=1000)
    assert pace.paused_until == 1030
