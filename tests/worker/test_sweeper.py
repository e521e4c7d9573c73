"""Who counts as dead. The tests give the sweeper its time, and let Redis's clock run as it likes."""

import pytest

from dropqueue.queue import RedisAway
from dropqueue.worker.sweeper import Sweeper


def last_seen(client, seconds_ago):
    client.zadd("dropqueue:workers", {"w": (client.time()[0] - seconds_ago) * 1000})


def test_a_silent_worker_is_dead_only_after_a_whole_lease_of_watching(queue, redis_server):
    sweeper = Sweeper(queue, lease=10)
    queue.add(["a"])
    queue.lease("w").claim(1)
    last_seen(redis_server.client, 60)
    for now in range(10):
        sweeper.sweep(now=now)
    assert queue.counts().run == 1
    sweeper.sweep(now=10)
    assert queue.counts().run == 0


@pytest.mark.parametrize("fault", ["freeze", "outage"])
def test_after_a_break_every_worker_gets_a_fresh_lease(queue, redis_server, fault):
    sweeper = Sweeper(queue, lease=10)
    for now in range(20):
        sweeper.sweep(now=now)
    queue.add(["a"])
    queue.lease("w").claim(1)
    last_seen(redis_server.client, 60)
    if fault == "outage":
        redis_server.kill()
        with pytest.raises(RedisAway):
            sweeper.sweep(now=20)
        redis_server.start()
    sweeper.sweep(now=21 if fault == "outage" else 30)
    assert queue.counts().run == 1


def test_a_worker_that_was_late_does_not_take_itself_for_dead(queue):
    queue.add(["a"])
    queue.lease("w").claim(1)
    assert queue.sweep(lease=0, stray_after=300, caller="w").moved == 0


def test_a_step_forward_of_the_clock_kills_nobody(queue, redis_server):
    queue.add(["a"])
    queue.lease("w").claim(1)
    last_seen(redis_server.client, 3601)  # a second ago, before a step of an hour
    a_lease_ago = (redis_server.client.time()[0] - 3610) * 1000
    assert queue.sweep(lease=10, stray_after=300, lease_ago=a_lease_ago).moved == 0


def test_a_step_back_kills_nobody_and_does_not_shield_the_dead(queue, redis_server):
    queue.add(["a"])
    queue.lease("live").beat(1)
    queue.lease("w").claim(1)
    last_seen(redis_server.client, -3600)
    a_lease_ago = (redis_server.client.time()[0] + 3590) * 1000
    queue.sweep(lease=600, stray_after=300, lease_ago=a_lease_ago)
    assert [worker.name for worker in queue.status().workers] == ["live", "w"]
    assert queue.sweep(lease=0, stray_after=300).moved == 1


def test_a_step_of_the_clock_does_not_use_up_a_bash_workers_time(queue, redis_server):
    client = redis_server.client
    an_hour_ago = (client.time()[0] - 3600) * 1000
    client.lpush("run", "bash job")
    client.hset("dropqueue:strays", "bash job", f"{an_hour_ago - 1000} 0")
    client.lpush("dropqueue:pace", f"{an_hour_ago} 0")  # the last sweep
    assert [queue.sweep(lease=10, stray_after=300).moved for _ in "ab"] == [0, 0]
