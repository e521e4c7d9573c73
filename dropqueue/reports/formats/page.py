"""The report as one HTML file that needs nothing else, not even its script."""

from collections import defaultdict
from typing import BinaryIO

import msgspec

from dropqueue.drupal.judge.verdict import advisory_url
from dropqueue.drupal.versions import branch_of, version_key
from dropqueue.reports import Row, wording
from dropqueue.reports.formats.markup import environment
from dropqueue.reports.report import Report
from dropqueue.reports.rows import today
from dropqueue.reports.totals import RANK, Totals, standing

LONGEST = 20_000  # rows, unless everything is asked for
_MOST_BARS = 20
_MOST_COLUMNS = 2  # of the list's own in the table; the others are among a row's details
_UNSUPPORTED = {"insecure", "unsupported or insecure", "unsupported"}


def write(report: Report, out: BinaryIO) -> None:
    # Thousands of sites share a few lists of advisories, so the page holds each list once.
    advisory_lists: dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[int, str]] = {}

    def advisory_list(row: Row) -> int:
        key = (tuple(row["advisories"]), tuple(row["possible_advisories"]))
        return advisory_lists.setdefault(key, (len(advisory_lists) + 1, wording.version(row)))[0]

    columns = sorted(report.columns, key=lambda name: name != report.group_by)
    groups = sorted(report.groups.items(), key=lambda group: [-group[1][name] for name in RANK])
    stream = (
        environment()
        .get_template("report.html")
        .stream(
            report=report,
            rows=((group, msgspec.json.decode(packed)) for group, packed in report.worst_first(LONGEST)),
            left_out=report.left_out(LONGEST),
            branches=_branches(report),
            groups=groups[:_MOST_BARS],
            columns=columns[:_MOST_COLUMNS],
            other_columns=columns[_MOST_COLUMNS:],
            today=today(),
            advisory_list=advisory_list,
            advisory_lists=advisory_lists,
            advisory_url=advisory_url,
            longest_bar=lambda bars: max(bar.total() for _, bar in bars),
            standing=standing,
            RANK=RANK,
            wording=wording,
        )
    )
    stream.enable_buffering(1000)
    out.writelines(piece.encode() for piece in stream)


def _branches(report: Report) -> list[tuple[str, Totals]]:
    """Sites by branch, oldest first. Minors are told apart only where the major still has support."""
    supported = {major for major, _, _, stands in report.ranges if stands not in _UNSUPPORTED}
    branches: defaultdict[str, Totals] = defaultdict(Totals)
    for (major, oldest, newest, stands), number in report.ranges.items():
        if major is None:
            name = "Unclear"
        elif major in supported and oldest:
            name = branch_of(oldest) + ("" if branch_of(oldest) == branch_of(newest) else "+")
        else:
            name = f"{major}.x"
        branches[name][stands] += number
    return sorted(branches.items(), key=lambda bar: (version_key(bar[0].rstrip("+.x")), bar[0]))
