"""Made-up release data, and entries that stand for what workers store."""

import datetime
import json

import msgspec

from dropqueue.drupal.finding import Finding
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.queue.status import Entry
from dropqueue.reports.output import write_report
from dropqueue.reports.rows import rows

TODAY = datetime.datetime.now(datetime.UTC).date()
_RELEASES = ["7.50", "7.56", "7.99", "7.100", "10.6.9", "10.6.10", "10.6.11", "11.4.3", "11.4.4", "11.4.5"]
DATA = ReleaseData(
    date=TODAY,
    fetched=0,
    releases={name: datetime.date(2015 + number, 1, 1) for number, name in enumerate(_RELEASES)},
    support_ends={"7": datetime.date(2020, 1, 5), "10.6": None, "11.4": None},
    advisories={"SA-CORE-2018-002": [("7.0", "7.100")], "SA-CORE-2024-001": [("10.6.0", "10.6.10")]},
)
STALE = msgspec.structs.replace(DATA, date=TODAY - datetime.timedelta(30))
HOSTILE = (
    '<img src="/trap" onerror="window.ran=1"></td></table><script>window.ran=1</script>\x1b[2J\x9b\u202e'
)


def entry(job, kind=None, answer=None, state="Completed", **fields):
    return Entry(job, state, kind=kind, answer=msgspec.Raw(msgspec.json.encode(answer)), **fields)


def site(job, outcome, *, id=None, columns=None, finished=None, **finding):
    answer = Finding(outcome, **finding)
    return entry(job, "probe", answer, id=id, columns=columns or {}, finished=finished)


def drupal(job, *releases, **fields):
    fields = {"url": f"https://{job}/", "evidence": ("the page names Drupal",)} | fields
    major = int(releases[0].split(".")[0]) if releases else None
    return site(job, "drupal", releases=releases, **{"major": major} | fields)


def one_of_each():
    """A job for each standing, named after it, from best to worst."""
    return [
        entry("completed"),
        site("not-drupal", "not-drupal", url="https://not-drupal/"),
        drupal("current", "11.4.5"),
        entry("unfinished", state="Pending"),
        site("invalid", "invalid", error="ftp is not a web address"),
        site("blocked", "blocked", error="the site answered 403"),
        site("unreachable", "unreachable", error="the certificate has expired"),
        entry("failed", state="Failed", error="its worker died three times"),
        drupal("maybe-outdated", "11.4.4..11.4.5"),
        drupal("outdated", "11.4.3"),
        drupal("maybe-unsupported", "7.100", "11.4.5"),
        drupal("unsupported", "7.100"),
        drupal("maybe-insecure", "10.6.9..10.6.11"),
        drupal("unsupported-or-insecure", "7.99..7.100"),
        drupal("insecure", "7.56"),
    ]


def save(entries, path=None, data=DATA, **options):
    return write_report(rows(entries, data), data_date=data.date, path=path, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
