"""Runs jobs: loop.py takes and finishes them, slots.py gives each a thread, and a runner does the work."""

from dropqueue.worker.executable import Script
from dropqueue.worker.function import Function
from dropqueue.worker.loop import Worker

__all__ = ["Function", "Script", "Worker"]
