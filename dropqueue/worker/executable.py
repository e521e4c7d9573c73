"""Runs an executable for each job, with the job as its one argument and no shell."""

import os
import re
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from dropqueue.errors import DropqueueError
from dropqueue.worker.runner import Attempt, Result, Runner

OUTPUT_TAIL = 8192  # bytes
_POLL = 0.05
_TERM_TO_KILL = 0.2


def output_tail(output: bytes) -> str:
    if len(output) > OUTPUT_TAIL:
        # A URL that lost its start in the cut could no longer have its password masked.
        output = re.sub(rb"\A\S*@", b"", output[-OUTPUT_TAIL:])
    return output.decode(errors="replace")


class Script(Runner):
    kind = "script"
    concurrency = 1
    wind_down = 0.5

    def __init__(self, path: str | Path, timeout: float | None = None) -> None:
        found = Path(path) if Path(path).is_file() else shutil.which(path)
        if found is None:
            raise DropqueueError(f"there is no script {path}")
        if not os.access(found, os.X_OK):
            raise DropqueueError(f"{path} is not executable; run: chmod +x {path}")
        self.path = str(Path(found).absolute())
        self.timeout = timeout

    def run(self, attempt: Attempt) -> Result:
        try:
            process = subprocess.Popen(
                [self.path, attempt.job],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except ValueError:
            return self.failure("a job with a NUL byte cannot be a script's argument")
        except OSError as fault:
            return self.failure(
                f"cannot run {self.path}: {fault.strerror}; check its #! line and line ends", 0
            )
        with process:
            tail = self._follow(process, attempt)
            killed = process.poll() is None
            if killed:
                _end_group(process)
        output = output_tail(tail)
        status = process.returncode
        answer = msgspec.json.encode({"exit_status": None if killed else status, "output": output})
        if killed:
            error = f"killed at its time limit of {self.timeout:g} s" if self.timeout else "cancelled"
        elif status:
            error = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
        else:
            return Result(self.kind, answer, "exit status 0")
        last_line = output.rstrip().rpartition("\n")[2]
        return Result(self.kind, answer, f"{error}, {last_line}" if last_line else error, error, 0)

    def _follow(self, process: "subprocess.Popen[bytes]", attempt: Attempt) -> bytes:
        """Collect output until the script exits or has to be ended."""
        assert process.stdout is not None
        tail, reading, pause = b"", True, 0.00005
        pipe = select.poll()
        pipe.register(process.stdout, select.POLLIN)
        while not attempt.cancelled and not attempt.overdue(self.timeout):
            # Something that the script left in the background may hold the pipe open after it exits.
            exited = process.poll() is not None
            if reading and pipe.poll(0 if exited else _POLL * 1000):
                data = process.stdout.read(1 << 20)
                tail, reading = (tail + data)[-OUTPUT_TAIL - 1 :], bool(data)
            elif not exited and not reading:
                time.sleep(pause)
                pause = min(pause * 2, _POLL)
            if exited:
                break
        return tail


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TERM_TO_KILL)
        os.killpg(process.pid, signal.SIGKILL)
