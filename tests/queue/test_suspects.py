"""Which jobs are blamed when a worker dies."""

from dropqueue.queue.claims import Finish
from tests.support.helpers import until


def work(queue, poison=None):
    """Run the queue dry on one worker, which dies whenever it takes `poison`. Returns each claim's size."""
    lease, sizes = queue.lease("w"), []
    while jobs := lease.claim(200).jobs:
        sizes.append(len(jobs))
        if any(job.job == poison for job in jobs):
            lease.leave(died=True)
        else:
            lease.finish(Finish(job.ticket, "function", b"1") for job in jobs)
    return sizes


def crash_twice(queue):
    for _ in "ab":
        queue.lease("w").claim(200)
        queue.lease("w").leave(died=True)


def test_innocent_suspects_run_in_a_few_groups_apart_from_fresh_jobs(queue):
    queue.add(map(str, range(210)))
    crash_twice(queue)
    assert work(queue) == [50, 50, 50, 50, 10]
    assert queue.status().failed == 0


def test_the_one_job_that_crashes_workers_is_found_among_200(queue):
    queue.add(map(str, range(200)))
    assert len(work(queue, b"77")) < 25
    assert {entry.job: (entry.error, entry.tries) for entry in queue.entries() if entry.error} == {
        "77": ("its worker died 6 times, the last time with no other job running", 6)
    }
    assert queue.counts() == (0, 0, 200)


def test_a_retried_suspect_that_dies_among_others_is_not_said_to_have_run_alone(queue, redis_server):
    queue.add(["suspect"])
    crash_twice(queue)
    lease = queue.lease("w")
    [job] = lease.claim(200).jobs
    lease.finish([Finish(job.ticket, "function", b"null", "timed out", 0)])
    queue.add(["other"])
    assert len(lease.claim(200).jobs) == 2
    lease.leave(died=True)
    work(queue)
    assert [entry.state for entry in queue.entries()] == ["Completed"] * 2


def test_a_busy_worker_is_given_no_suspect(queue):
    queue.add(["suspect"])
    crash_twice(queue)
    assert queue.lease("w").claim(200, idle=False) == ([], 1)


def test_jobs_that_only_waited_are_not_blamed(queue, redis_server):
    queue.add(["running", "waiting"])
    lease = queue.lease("w")
    running, _ = lease.claim(2).jobs
    claimed_at = redis_server.client.zscore("dropqueue:workers", "w")
    until(
        lambda: (
            lease.beat(2, running=[running.ticket])
            and redis_server.client.zscore("dropqueue:workers", "w") > claimed_at
        )
    )
    lease.leave(died=True)
    work(queue)
    assert {entry.job: entry.tries for entry in queue.entries()} == {"running": 2, "waiting": 1}
