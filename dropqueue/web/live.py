"""A read-only view of the queue: a page, the reports, Prometheus metrics and a health check."""

import re
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from flask import Flask, Response, request, send_file
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from werkzeug.exceptions import HTTPException

from dropqueue.batches.queue import Queue
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.queue.status import QueueStatus
from dropqueue.reports.formats.markup import environment
from dropqueue.reports.output import write_report
from dropqueue.reports.rows import rows
from dropqueue.text import printable

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_MEDIA_TYPES = {
    "html": "text/html",
    "csv": "text/csv",
    "json": "application/json",
    "jsonl": "application/jsonl",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # each page carries the rest of its policy
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REPORTS_AT_ONCE = 2  # a large one takes seconds, and /health has to find a free thread meanwhile


def live_app(
    queue: Queue, release_data: Callable[[], ReleaseData], allowed_hosts: Collection[str] = ()
) -> Flask:
    app = Flask(__name__, static_folder=None)
    jinja = environment(Path(__file__).with_name("templates"))
    jinja.filters["time_left"] = _time_left
    hosts = {_host_name(host) for host in (*_LOCAL_HOSTS, *allowed_hosts)} - {""}
    report_slots = threading.Semaphore(_REPORTS_AT_ONCE)

    @app.before_request
    def refuse_foreign_hosts() -> Response | None:
        # Otherwise any web page could read the reports, by pointing a name of its own at 127.0.0.1.
        if _host_name(request.headers.get("Host", "")) not in hosts:
            return _text("This host name is not allowed. DROPQUEUE_WEB_HOSTS adds names.", 400)
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response | HTTPException:
        # Every error is answered here, or Flask would write it into the monitor's log.
        if isinstance(error, HTTPException):
            return error
        if isinstance(error, DropqueueError):
            return _text(str(error), 503)
        return _text(f"{type(error).__name__}: {error}", 500)

    @app.get("/")
    def page() -> tuple[str, int]:
        template = jinja.get_template("live.html")
        try:
            return template.render(status=queue.status()), 200
        except DropqueueError as error:
            return template.render(error=printable(str(error))), 503

    @app.get("/report", defaults={"format": None})
    @app.get(f"/report.<any({', '.join(_MEDIA_TYPES)}):format>")
    def report(format: str | None) -> Response:
        if not report_slots.acquire(blocking=False):
            return _text("Other reports are being made. Try again in a moment.", 429)
        try:
            return _report(queue, release_data(), format or "html", download=format is not None)
        finally:
            report_slots.release()

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(_Gauges(queue.status())), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/health")
    def health() -> Response:
        queue.counts()
        return _text("ok", 200)

    return app


def _host_name(host: str) -> str:
    return re.sub(r":\d{1,5}\Z", "", host.strip().lower())


def _text(message: str, status: int) -> Response:
    return Response(printable(message) + "\n", status, mimetype="text/plain")


def _time_left(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def _report(queue: Queue, data: ReleaseData, format: str, *, download: bool) -> Response:
    # Made whole before it is sent, so that a failure is an error and never a short file.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"dropqueue-report.{format}")
        write_report(rows(queue.entries(), data), data_date=data.date, path=path)
        return send_file(path, _MEDIA_TYPES[format], as_attachment=download, conditional=False, etag=False)


class _Gauges(Collector):
    """All are gauges, as a reset or a retry lowers even the number of finished jobs."""

    def __init__(self, status: QueueStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        jobs = GaugeMetricFamily("dropqueue_jobs", "Jobs in each of the three lists.", labels=["list"])
        for name, length in status.counts._asdict().items():
            jobs.add_metric([name], length)
        yield jobs
        for name, meaning, value in (
            ("jobs_failed", "Jobs in done that failed.", status.failed),
            ("jobs_retrying", "Jobs in run that wait for another attempt.", status.retrying),
            ("jobs_per_second", "The recent rate at which jobs finish.", status.rate),
            ("batch", "The number of the live batch.", status.batch),
            ("workers", "Workers with a heartbeat.", len(status.workers)),
            ("slots", "Jobs that the workers can run at once.", sum(w.slots for w in status.workers)),
            ("slots_busy", "Jobs that the workers are running.", sum(w.jobs for w in status.workers)),
        ):
            yield GaugeMetricFamily(f"dropqueue_{name}", meaning, value=value)
