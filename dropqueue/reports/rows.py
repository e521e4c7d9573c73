"""The row that every format is made from. Passwords are masked here, once for all of them."""

import datetime
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from dropqueue.drupal.finding import Finding, Outcome
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.judge.verdict import judge
from dropqueue.drupal.versions import NO_END, version_key
from dropqueue.queue.status import Entry
from dropqueue.reports import Row
from dropqueue.text import mask, mask_job

FORMAT_VERSION = 1


class _ScriptAnswer(msgspec.Struct):
    exit_status: int | None = None
    output: str = ""


_decode_finding = msgspec.json.Decoder(Finding | None).decode
_decode_script = msgspec.json.Decoder(_ScriptAnswer | None).decode


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def rows(entries: Iterable[Entry], data: ReleaseData) -> Iterator[Row]:
    """One row for each entry, with probes judged against `data` as of today."""
    day = today()
    data_date = data.date.isoformat()
    # A job without a result may be a probe, so its row has a probe's keys.
    no_answer = judge(Finding(Outcome.INVALID), data) | {"outcome": None, "older_than": None}
    for entry in entries:
        kind = entry.kind
        try:
            answer = _answer(entry, data, day) or no_answer
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            kind, answer = None, {**no_answer, "error": f"the stored result cannot be read: {error}"}
        yield {
            "job": _shown(mask_job(entry.job)),
            "state": entry.state,
            **answer,
            "error": _masked(answer.get("error") or entry.error, entry.job),
            "columns": {_shown(name): _shown(cell, entry.job) for name, cell in entry.columns.items()},
            "id": entry.id,
            "kind": kind,
            "tries": entry.tries,
            "finished": _timestamp(int(entry.finished)) if entry.finished else None,
            "data_date": data_date,
            "format": FORMAT_VERSION,
        }


def _answer(entry: Entry, data: ReleaseData, day: datetime.date) -> Row | None:
    # A job that could not be run has a kind, and null for an answer.
    if entry.kind == "probe" and (finding := _decode_finding(entry.answer)):
        row = judge(finding, data, day)
        row["url"] = finding.url and mask(finding.url)
        row["evidence"] = list(map(mask, finding.evidence))
        row["older_than"] = _open_end(finding) if row["or_newer"] else None
        return row
    if entry.kind == "script":
        script = _decode_script(entry.answer) or _ScriptAnswer()
        return {"exit_status": script.exit_status, "output": mask(script.output, entry.job)}
    if entry.kind == "function":
        return {"result": _masked(msgspec.json.decode(entry.answer), entry.job)}
    return None


def _open_end(finding: Finding) -> str | None:
    """The release that an open range stops short of. Without it, no diff could see such a site upgrade."""
    end = max((below for _, below in finding.unseen), key=version_key, default=NO_END)
    return None if end == NO_END else end


def _masked(value: Any, job: str) -> Any:
    if isinstance(value, str):
        return _shown(value, job)
    if isinstance(value, list):
        return [_masked(item, job) for item in value]
    if isinstance(value, dict):
        return {_masked(key, job): _masked(item, job) for key, item in value.items()}
    return value


def _shown(text: str, job: str = "") -> str:
    """`text` without passwords, and with any bytes that are not UTF-8 spelled out."""
    if not text.isascii():
        text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return mask(text, job)


@functools.lru_cache(maxsize=256)
def _timestamp(seconds: int) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
