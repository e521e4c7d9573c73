import json

import psutil
import pytest

from dropqueue import Script, Worker
from tests.support.helpers import executable, until


@pytest.fixture
def outcome(queue, tmp_path):
    def run(body, job="job", timeout=None, shell="#!/bin/sh\n"):
        queue.add([job])
        Worker(queue, Script(executable(tmp_path / "script", shell + body), timeout)).run(until_empty=True)
        [entry] = queue.entries()
        return entry, json.loads(bytes(entry.answer))

    return run


def test_the_job_is_one_argument_and_meets_no_shell(outcome):
    job = "-n 'a b' \"$(echo c)\"; *"
    entry, answer = outcome('printf "%s|%s" "$#" "$1"', job)
    assert (entry.state, answer) == ("Completed", {"exit_status": 0, "output": f"1|{job}"})


def test_a_non_zero_exit_is_final(outcome):
    entry, answer = outcome("echo oops >&2; exit 3")
    assert (entry.state, entry.tries, entry.error) == ("Failed", 1, "exit status 3")
    assert answer == {"exit_status": 3, "output": "oops\n"}


def test_only_the_tail_of_the_output_is_kept(outcome):
    _, answer = outcome("seq 500000; printf '\\377end'")
    assert len(answer["output"]) == 8192 and answer["output"].endswith("500000\n\ufffdend")


def test_a_script_past_its_limit_is_killed_with_its_children(outcome):
    entry, answer = outcome("trap '' TERM; sleep 600 & echo $!; wait", timeout=0.5)
    assert entry.error == "killed at its time limit of 0.5 s"
    child = int(answer["output"])
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie", 5)


def test_a_child_that_keeps_the_output_open_does_not_hold_the_job(outcome):
    entry, answer = outcome("sleep 600 & echo $!")
    psutil.Process(int(answer["output"])).kill()
    assert entry.state == "Completed"


def test_a_script_that_cannot_start_gives_a_failed_row(outcome):
    entry, _ = outcome("true", shell="#!/bin/sh\r\n")
    assert "line ends" in entry.error


def test_a_nul_byte_gives_a_failed_row(outcome):
    assert "NUL" in outcome("true", "a\0b")[0].error
