"""Stops a worker process on SIGTERM, Ctrl-C or a closed terminal, in bounded time even if Redis hangs."""

import os
import signal
import threading
import time
from itertools import chain, repeat

from dropqueue.worker.loop import Worker


def stop_on_signals(worker: Worker) -> None:
    """A second signal skips the grace period."""
    graces = chain([worker.grace], repeat(0.0))

    def last_resort(grace: float) -> None:
        time.sleep(grace + 0.1)
        worker.cancel()
        time.sleep(max(worker.runner.wind_down, 0.5) + 0.2)
        os._exit(1)  # other workers requeue our jobs once the lease runs out

    def stop(*_: object) -> None:
        grace = next(graces)
        worker.stop(grace)
        threading.Thread(target=last_resort, args=(grace,), daemon=True).start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, stop)
