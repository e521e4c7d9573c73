"""The one reader of job lists: arguments, text, CSV, JSON and xlsx."""

from dropqueue.inputs.job_list import JobList, read_jobs

__all__ = ["JobList", "read_jobs"]
