"""Runs the Drupal probe for each job."""

import functools
from collections.abc import Callable
from typing import Any

import msgspec

from dropqueue.drupal.detect.probe import probe
from dropqueue.drupal.finding import Finding, Outcome
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.judge.verdict import judge, summary
from dropqueue.fetch import limited_host
from dropqueue.worker.function import Function
from dropqueue.worker.runner import Result

_bundled = functools.cache(ReleaseData.bundled)


class Probe(Function):
    """Stores what the probe saw. The verdict in the log line is made afresh by each report."""

    kind = "probe"
    retries = 2

    def __init__(
        self,
        function: Callable[[str], Any] = probe,
        release_data: Callable[[], ReleaseData] | None = _bundled,
    ) -> None:
        super().__init__(function)  # the probe keeps its own deadline
        self._release_data = release_data

    def result(self, value: Any) -> Result:
        if not isinstance(value, Finding):  # worker/script.py was edited to return something else
            return super().result(value)
        words = summary(judge(value, self._release_data())) if self._release_data else ""
        error = value.error if value.outcome in ("unreachable", "invalid") else None
        return Result(self.kind, msgspec.json.encode(value), words, error, value.retry_after)

    def refusal(self, reason: str) -> Result:
        return self.result(Finding(Outcome.INVALID, error=reason))

    def host(self, job: str) -> str | None:
        return limited_host(job)
