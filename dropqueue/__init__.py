"""Which of your sites run Drupal, which version, and how outdated each is. See docs/scripts.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dropqueue.batches.monitor import Monitor as Monitor
    from dropqueue.batches.queue import Queue as Queue
    from dropqueue.drupal.detect.probe import probe as probe
    from dropqueue.drupal.finding import Finding as Finding
    from dropqueue.drupal.judge.releases import ReleaseData as ReleaseData
    from dropqueue.drupal.judge.verdict import judge as judge
    from dropqueue.drupal.probe_runner import Probe as Probe
    from dropqueue.errors import DropqueueError as DropqueueError
    from dropqueue.queue.adding import Job as Job
    from dropqueue.reports.rows import rows as rows
    from dropqueue.tasks.client import Tasks as Tasks
    from dropqueue.tasks.spec import Task as Task
    from dropqueue.worker import Function as Function
    from dropqueue.worker import Script as Script
    from dropqueue.worker import Worker as Worker

# Imported on first use, so that `add.py` does not wait for requests or the Docker SDK.
_HOMES = {
    "DropqueueError": "errors",
    "Finding": "drupal.finding",
    "Function": "worker",
    "Job": "queue.adding",
    "Monitor": "batches.monitor",
    "Probe": "drupal.probe_runner",
    "Queue": "batches.queue",
    "ReleaseData": "drupal.judge.releases",
    "Script": "worker",
    "Task": "tasks.spec",
    "Tasks": "tasks.client",
    "Worker": "worker",
    "judge": "drupal.judge.verdict",
    "probe": "drupal.detect.probe",
    "rows": "reports.rows",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dropqueue' has no attribute '{name}'")
    return getattr(import_module(f"dropqueue.{_HOMES[name]}"), name)
