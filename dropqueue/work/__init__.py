"""Runs jobs: the claim loop, the heartbeat, shutdown, and a runner for each kind of job."""

from dropqueue.work.function import Function
from dropqueue.work.script import Script
from dropqueue.work.worker import Worker

__all__ = ["Function", "Script", "Worker"]
