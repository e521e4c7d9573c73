"""Worker processes on this machine, replaced when they die."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Self

from dropqueue.batches.queue import Queue
from dropqueue.errors import DropqueueError
from dropqueue.log import log, log_to_stderr
from dropqueue.queue.status import Status

_MOST_FALSE_STARTS = 5


def _serve(work: Callable[[], None], parent: int) -> None:
    def stop_when_orphaned() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    log_to_stderr()
    os.setpgid(0, 0)  # Ctrl-C is for the parent, which passes it on once
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(2, 1)  # what a job prints must not end up in the report
    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    try:
        work()
    except DropqueueError as error:
        log.info(f"A worker gave up: {error}")
        sys.exit(2)


class Crew:
    """Runs `work`, which must be picklable, in `size` processes that are the queue's only workers.

    Processes that run a user's code start and exit as any program does, so that its files are flushed.
    Others are forked and killed, which is half a second faster.
    """

    def __init__(self, queue: Queue, work: Callable[[], None], size: int, *, users_code: bool) -> None:
        self._users_code = users_code
        self._queue = queue
        self._work = work
        self._false_starts = 0
        for worker in queue.status().workers:  # those of an interrupted scan
            queue.lease(worker.name).leave()
        # A fork skips the imports, but is safe only now, before this process has threads.
        fork = not users_code and sys.platform == "linux" and threading.active_count() == 1
        self._processes = [self._start("fork" if fork else "spawn") for _ in range(size)]

    def _start(self, method: str) -> BaseProcess:
        context = multiprocessing.get_context(method)
        process: BaseProcess = context.Process(target=_serve, args=(self._work, os.getpid()))  # type: ignore[attr-defined]
        process.start()
        return process

    def work_until_empty(self, show: Callable[[Status], None]) -> None:
        began = time.monotonic()
        while (status := self._queue.status()).counts.unfinished:
            show(status)
            self._replace_dead()
            time.sleep(min(0.1, 0.002 + (time.monotonic() - began) / 100))
        for process in () if self._users_code else self._processes:
            process.kill()  # it holds nothing now

    def _replace_dead(self) -> None:
        for place, process in enumerate(self._processes):
            if process.is_alive():
                continue
            names = [worker.name for worker in self._queue.status().workers]
            own = [name for name in names if name.split("-")[-2] == str(process.pid)]
            held = sum(self._queue.lease(name).leave(died=True) for name in own)
            self._false_starts = 0 if held else self._false_starts + 1
            if self._false_starts > _MOST_FALSE_STARTS * len(self._processes):
                raise DropqueueError(f"the workers keep dying, last with exit status {process.exitcode}")
            self._processes[place] = self._start("spawn")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while any(process.is_alive() for process in self._processes):
            with suppress(KeyboardInterrupt):  # another Ctrl-C is passed on, and skips the grace period
                for process in self._processes:
                    process.terminate()
                for process in self._processes:
                    process.join()
