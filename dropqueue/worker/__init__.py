"""Runs jobs: the claim loop, the heartbeat, shutdown, and a runner for each kind of job."""

from dropqueue.worker.executable import Script
from dropqueue.worker.function import Function
from dropqueue.worker.loop import Worker

__all__ = ["Function", "Script", "Worker"]
