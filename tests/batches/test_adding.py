"""Adding jobs: what travels with them, named queues, and an add that is cut short."""

import signal
from contextlib import nullcontext

import pytest

from dropqueue import DropqueueError, Queue
from dropqueue.queue.adding import CHUNK_JOBS
from tests.batches.test_batches import finish


def test_an_attachment_stays_with_its_job_through_a_reset_and_a_retry(queue):
    attachment = '{"name": "é \\" \U0001f600"}\n\0'
    queue.add(["a", ("b", None, attachment), ("c", {"Owner": "C"}, None), ("d", {"Owner": "D"}, "")])
    expected = [
        ("a", {}, None),
        ("b", {}, attachment),
        ("c", {"Owner": "C"}, None),
        ("d", {"Owner": "D"}, ""),
    ]
    for step in (queue.reset, queue.resume, lambda: finish(queue, 4, lambda job: True), queue.retry):
        step()
        assert [(entry.job, entry.columns, entry.attachment) for entry in queue.entries()] == expected


def test_a_named_queue_has_lists_and_batches_of_its_own(queue, redis_server):
    named = Queue(redis_server.url, name="watch")
    queue.add(["a"])
    named.add(["b", "c"])
    assert queue.reset().unfinished == 1
    assert [entry.job for entry in named.entries()] == ["b", "c"]
    named.drop(named.reset().number)
    assert [entry.job for entry in queue.entries()] == ["a"]


@pytest.mark.parametrize("job", ["\udcff", ("a", {"Owner": "\udcff"})])
def test_what_is_not_text_is_refused(queue, job):
    with pytest.raises(DropqueueError, match="not UTF-8"):
        queue.add(["fine", job])
    assert queue.counts() == (0, 0, 0)


def in_three_chunks(between):
    """Jobs that call `between` once their first chunk is in Redis."""
    for number in range(2 * CHUNK_JOBS + 1):
        if number == CHUNK_JOBS + 1:
            between()
        yield str(number)


def test_add_says_which_jobs_a_reset_took_from_under_it(queue, warnings):
    queue.add(in_three_chunks(queue.reset))
    assert [batch.total for batch in queue.batches()] == [5000, 5001]
    assert warnings == ["A reset set aside the first 5,000 jobs as batch 1; the rest go on"]


def test_a_monitor_that_starts_amid_an_add_leaves_the_list_whole(queue, warnings, redis_server):
    redis_server.client.lpush("queue", "old")
    queue.add(in_three_chunks(lambda: queue.reset(since=0)))
    assert ([batch.total for batch in queue.batches()], warnings) == ([1, 10_001], [])


def test_an_interrupted_add_says_how_far_it_got(queue, warnings):
    with pytest.raises(KeyboardInterrupt):
        queue.add(in_three_chunks(lambda: signal.raise_signal(signal.SIGINT)))
    assert (queue.counts().queue, warnings) == (5000, ["Stopped after queueing the first 5,000 jobs"])


def test_add_fails_if_redis_loses_the_start_of_the_list(queue, redis_server):
    with pytest.raises(DropqueueError, match="lost jobs"):
        queue.add(in_three_chunks(redis_server.client.flushall))
    assert queue.counts().queue == 0


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_add_stops_at_once_when_redis_fills_up(queue, redis_server, warnings, policy):
    redis_server.client.config_set("maxmemory-policy", policy)
    with pytest.raises(DropqueueError, match=r"is full.*batches drop"):
        queue.add(in_three_chunks(lambda: redis_server.client.config_set("maxmemory", 1)))
    assert (queue.counts().queue, warnings) == (5000, ["Stopped after queueing the first 5,000 jobs"])


@pytest.mark.parametrize(
    ("limit", "policy", "refused"),
    [
        ("1gb", "allkeys-lru", True),
        ("1gb", "allkeys-random", True),
        ("1gb", "volatile-lru", False),
        ("1gb", "noeviction", False),
        ("0", "allkeys-lru", False),
    ],
)
def test_only_a_redis_that_could_evict_jobs_is_refused(queue, redis_server, limit, policy, refused):
    redis_server.client.config_set("maxmemory", limit)
    redis_server.client.config_set("maxmemory-policy", policy)
    with pytest.raises(DropqueueError, match=f"maxmemory-policy is {policy}") if refused else nullcontext():
        queue.add(["a"])
    assert queue.counts().queue == (0 if refused else 1)


def test_a_user_who_may_not_ask_for_the_policy_can_still_add(queue, redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-@dangerous")
    assert queue.add(["a"]) == 1
