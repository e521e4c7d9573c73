"""Adding jobs: what travels with them, and named queues."""

from dropqueue import Queue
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
