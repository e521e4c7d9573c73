"""Which of your sites run Drupal, which version, and how outdated each is. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dropqueue.drupal.finding import Finding as Finding
    from dropqueue.drupal.probe import probe as probe
    from dropqueue.drupal.releases import ReleaseData as ReleaseData
    from dropqueue.drupal.verdict import judge as judge
    from dropqueue.errors import DropqueueError as DropqueueError
    from dropqueue.queue import Queue as Queue
    from dropqueue.reports.rows import rows as rows
    from dropqueue.work import Function as Function
    from dropqueue.work import Script as Script
    from dropqueue.work import Worker as Worker
    from dropqueue.work.probe import Probe as Probe
    from dropqueue.work.tasks.client import Tasks as Tasks
    from dropqueue.work.tasks.task import Task as Task

# Imported on first use, so that `add.py` does not wait for requests or the Docker SDK.
_HOMES = {
    "DropqueueError": "errors",
    "Finding": "drupal.finding",
    "Function": "work",
    "Probe": "work.probe",
    "Queue": "queue",
    "ReleaseData": "drupal.releases",
    "Script": "work",
    "Task": "work.tasks.task",
    "Tasks": "work.tasks.client",
    "Worker": "work",
    "judge": "drupal.verdict",
    "probe": "drupal.probe",
    "rows": "reports.rows",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dropqueue' has no attribute '{name}'")
    return getattr(import_module(f"dropqueue.{_HOMES[name]}"), name)
