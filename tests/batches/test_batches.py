import pytest

from dropqueue import DropqueueError
from dropqueue.queue.claims import Finish


def finish(queue, how_many, fail=lambda job: False):
    lease = queue.lease("w")
    jobs = lease.claim(how_many, share=False).jobs if how_many else []
    lease.finish(Finish(job.ticket, "function", b"1", "bad" if fail(job.job) else "") for job in jobs)


def states(entries):
    return [(entry.job, entry.state) for entry in entries]


def test_a_reset_keeps_everything_and_resume_brings_it_back(queue):
    queue.add((job, {"owner": job.upper()}) for job in "abc")
    finish(queue, 1)
    queue.lease("w").claim(1)
    archived = queue.reset()
    assert (archived.finished, archived.unfinished, queue.counts()) == (1, 2, (0, 0, 0))
    assert states(queue.entries()) == [("a", "Completed"), ("b", "Pending"), ("c", "Pending")]

    queue.resume()
    finish(queue, 2)
    assert [(entry.job, entry.columns["owner"]) for entry in queue.entries()] == list(
        zip("abc", "ABC", strict=True)
    )
    assert len(queue.batches()) == 1


def test_a_restart_leaves_unfinished_work_alone_but_archives_finished_work(queue):
    queue.reset("token")
    queue.add(["a"])
    assert queue.reset("token") is None
    finish(queue, 1)
    assert queue.reset("token").finished == 1
    queue.add(["b"])
    assert queue.reset("another token").unfinished == 1


def test_jobs_that_bash_workers_finished_have_rows_and_survive_a_retry(queue, redis_server):
    queue.add(["a", "b", "a", "c", "d"])
    for _ in range(2):
        redis_server.client.rpush("done", redis_server.client.rpop("queue"))
        finish(queue, 1, lambda job: job == b"c")
    redis_server.client.rpoplpush("queue", "run")
    assert states(queue.entries()) == [
        ("a", "Completed"),
        ("b", "Completed"),
        ("a", "Completed"),
        ("c", "Failed"),
        ("d", "Running"),
    ]
    assert queue.retry() == 1
    assert redis_server.client.lrange("done", 0, -1) == [b"a", b"b", b"a"]
    assert redis_server.client.lrange("queue", 0, -1) == [b"c"]


def test_retry_moves_just_the_failed_of_a_long_batch(queue):
    queue.add(map(str, range(5000)))
    finish(queue, 5000, lambda job: int(job) % 2)
    assert queue.retry() == 2500
    assert [entry.job for entry in queue.entries()] == [
        str(n) for n in [*range(0, 5000, 2), *range(1, 5000, 2)]
    ]
    assert (queue.counts(), queue.status().failed) == ((2500, 0, 2500), 0)


def test_a_reader_sees_each_job_once_while_work_and_a_reset_go_on(queue, redis_server):
    jobs = [str(number) for number in range(4000)]
    queue.add(jobs)
    finish(queue, 1500)
    entries = queue.entries()
    read = [next(entries).job]
    finish(queue, 1500)
    queue.reset()
    assert read + [entry.job for entry in entries] == jobs
    assert not redis_server.client.keys("*snapshot*")


def test_a_reader_is_told_when_a_retry_moves_its_rows(queue):
    queue.add(map(str, range(1500)))
    finish(queue, 1500, lambda job: job == b"3")
    entries = queue.entries()
    next(entries)
    queue.retry()
    with pytest.raises(DropqueueError, match="changed"):
        list(entries)


def test_only_an_archived_batch_can_be_dropped(queue, redis_server):
    queue.add([("a", {"owner": "A"}), "b"])
    finish(queue, 1)
    with pytest.raises(DropqueueError, match="live"):
        queue.drop(1)
    queue.reset()
    queue.drop(1)
    assert not redis_server.client.keys("dropqueue:1:*")
    with pytest.raises(DropqueueError, match="no batch 1"):
        queue.entries(1)


@pytest.mark.parametrize("bash_jobs", [0, 1, 2, 3])
def test_after_the_originals_del_only_what_is_in_the_lists_is_reported(queue, redis_server, bash_jobs):
    queue.add((job, {"owner": "old"}) for job in "abcd")
    finish(queue, 2, lambda job: True)
    queue.lease("w").claim(1)
    redis_server.client.delete("queue", "run", "done")
    for _ in range(bash_jobs):
        redis_server.client.rpush("done", "x")
    queue.add([("d", {"owner": "new"}), "e"])
    finish(queue, 1)
    assert [(entry.job, entry.kind, entry.columns) for entry in queue.entries()][bash_jobs:] == [
        ("d", "function", {"owner": "new"}),
        ("e", None, {}),
    ]
    assert queue.batch()[2:] == (1, 1 + bash_jobs, 0)


def test_a_program_may_take_the_oldest_jobs_out_of_done(queue, redis_server):
    queue.add("abc"[number] for number in range(3))
    finish(queue, 3, lambda job: job != b"b")
    redis_server.client.lpop("done")
    assert states(queue.entries()) == [("b", "Completed"), ("c", "Failed")]
    assert (queue.retry(), queue.counts()) == (1, (1, 0, 1))
