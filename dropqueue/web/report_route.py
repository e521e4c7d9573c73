"""The monitor's report addresses, whose parameters are named after the options of `report`."""

import tempfile
from dataclasses import replace
from pathlib import Path

from flask import Response, send_file
from werkzeug.datastructures import MultiDict

from dropqueue.batches.queue import Queue
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.errors import DropqueueError
from dropqueue.reports.output import write_report
from dropqueue.reports.rows import rows
from dropqueue.reports.view import View
from dropqueue.watch.overview import read_overview, read_site_names

MEDIA_TYPES = {
    "html": "text/html",
    "csv": "text/csv",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_REPEATABLE = ("status", "advisory", "module", "where", "columns")
_PARAMETERS = ("batch", "watched", *_REPEATABLE, "group-by", "title", "all")


def send_report(
    queue: Queue,
    watched: Queue,
    data: ReleaseData,
    folder: Path,
    format: str | None,
    query: "MultiDict[str, str]",
) -> Response:
    """Without a `format`, the HTML report is shown and not downloaded."""
    if unknown := [name for name in query if name not in _PARAMETERS]:
        raise DropqueueError(f"unknown parameter '{unknown[0]}'; use {', '.join(_PARAMETERS)}")
    view = View.parse(
        **{name: query.getlist(name) for name in _REPEATABLE},  # type: ignore[arg-type]
        group_by=query.get("group-by"),
        title=query.get("title"),
        all="all" in query,
    )
    if not view.where and (overview := read_overview(folder, queue)):
        trend = [(day.date, day.totals) for day in overview.days]
        view = replace(view, trend=trend, watched=read_site_names(folder, queue))
    source, batch = _batch(queue, watched, query)
    # The file is made whole before it is sent, so that a failure is an error and never a short file.
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"dropqueue-report.{format or 'html'}")
        write_report(rows(source.entries(batch), data), data, paths=[path], view=view)
        media_type = MEDIA_TYPES[format or "html"]
        return send_file(path, media_type, as_attachment=bool(format), conditional=False, etag=False)


def last_round(watched: Queue) -> int | None:
    """The number of the batch that holds the watcher's latest whole round. It archives each as it ends."""
    return max((one.number for one in watched.batches() if one.archived and not one.unfinished), default=None)


def _batch(queue: Queue, watched: Queue, query: "MultiDict[str, str]") -> tuple[Queue, int | None]:
    if "watched" in query:
        if "batch" in query or (number := last_round(watched)) is None:
            raise DropqueueError("'watched' needs a finished round of this stack's watcher, and no 'batch'")
        return watched, number
    if "batch" in query and query.get("batch", type=int) is None:
        raise DropqueueError("'batch' must be a number")
    return queue, query.get("batch", type=int)
