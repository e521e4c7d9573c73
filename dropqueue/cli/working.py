"""The options that say what a worker runs, and how."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from dropqueue.batches.queue import Queue
from dropqueue.cli.options import FILE, Lines, Seconds, Settings, option, together
from dropqueue.cli.releases import ReleaseSource
from dropqueue.errors import DropqueueError
from dropqueue.queue.lists import Lane
from dropqueue.worker import Function, Script, Worker
from dropqueue.worker.function import load_function
from dropqueue.worker.loop import GRACE, PER_HOST
from dropqueue.worker.runner import Runner
from dropqueue.worker.signals import stop_on_signals
from dropqueue.worker.sweeper import LEASE, STRAY_AFTER


@dataclass
class Recovery(Settings):
    """When the jobs of a silent worker, or of nobody, go back to the queue."""

    lease: float
    stray_after: float
    health_file: Path | None


@dataclass
class ProbeOptions(Settings):
    """The options that the probe takes."""

    timeout: float | None
    insecure: bool
    header: tuple[str, ...]

    def keywords(self) -> dict[str, Any]:
        """The arguments for `probe`."""
        from dropqueue.fetch import parse_header

        limit = {} if self.timeout is None else {"timeout": self.timeout}
        headers = dict(parse_header(line) for line in self.header if line.strip())
        return {**limit, "insecure": self.insecure, "headers": headers}


@dataclass
class Work(ProbeOptions):
    script: str | None
    function: str | None
    concurrency: int | None
    per_host: int
    retries: int | None
    grace: float

    def runner(self, releases: ReleaseSource, queue: Queue | None = None, job: Path | None = None) -> Runner:
        """What the options ask for; failing that, the file `job`; failing that, the probe."""
        if self.script and self.function:
            raise DropqueueError("give --script or --function, not both")
        if self.script:
            return Script(self.script, self.timeout)
        if self.function:
            path, _, name = self.function.rpartition(":")
            if not path:
                raise DropqueueError("--function is written FILE.py:NAME")
            return Function(load_function(Path(path), name), self.timeout)
        if job is None:
            from dropqueue.drupal.detect.probe import probe

            return self._probe(probe, releases, queue)
        if not (job.is_file() and re.search(rb"^def run\(\s*job\b", job.read_bytes(), re.MULTILINE)):
            return Script(job, self.timeout)
        run = load_function(job, "run")
        takes_options = inspect.getfullargspec(run).varkw
        return self._probe(run, releases, queue) if takes_options else Function(run, self.timeout)

    def _probe(self, probe: Callable[..., Any], releases: ReleaseSource, queue: Queue | None) -> Runner:
        from dropqueue.drupal.probe_runner import Probe

        store = releases.store(queue)
        return Probe(partial(probe, **self.keywords()), (store.keep_fresh() if queue else store).current)

    def worker(self, queue: Lane, runner: Runner, recovery: Recovery, quiet: bool) -> Worker:
        """A worker that is this process's one job."""
        _raise_open_file_limit()
        worker = Worker(
            queue,
            runner,
            concurrency=self.concurrency,
            retries=self.retries,
            per_host=self.per_host,
            grace=self.grace,
            quiet=quiet,
            **asdict(recovery),
        )
        stop_on_signals(worker)
        return worker


def _raise_open_file_limit() -> None:
    """200 probes would meet macOS's default of 256, and good sites would come out unreachable."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if 0 < soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


probe_options = together(
    option(
        "--timeout", type=Seconds(), help="For one attempt at one job.  [default: 30 for a probe, else none]"
    ),
    option("--insecure", is_flag=True, help="Probe sites whose certificates are bad."),
    option(
        "--header", type=Lines(), multiple=True, metavar="'NAME: VALUE'", help="Sent to the listed origin."
    ),
)


work_options = together(
    option("--concurrency", type=click.IntRange(1, 5000), help="Jobs at once.  [default: 200, scripts 1]"),
    probe_options,
    option("--per-host", type=click.IntRange(1), default=PER_HOST, help="Probes at once against one host."),
    option("--retries", type=click.IntRange(0, 100), help="After a fault.  [default: 2 for a probe, else 0]"),
    option("--script", metavar="PATH", help="Run this executable with each job, in place of the probe."),
    option("--function", metavar="FILE.py:NAME", help="Call this function with each job, likewise."),
    option("--grace", type=Seconds(0), default=GRACE, help="How long running jobs get after a stop signal."),
)

recovery_options = together(
    option("--lease", type=Seconds(1), default=LEASE, help="Silence after which a worker counts as dead."),
    option("--stray-after", type=Seconds(), default=STRAY_AFTER, help="When an unowned job is requeued."),
    option("--health-file", type=FILE, help="Touched every second or two, for a health check."),
)

quiet_option = option("-q", "--quiet", is_flag=True, help="Do not log each job.")
