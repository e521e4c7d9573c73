"""The report as one HTML file that needs nothing else, not even its script."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from markupsafe import Markup

from dropqueue.drupal.judge.facts import Advisory
from dropqueue.reports import briefing, wording
from dropqueue.reports.columns import owner_column
from dropqueue.reports.formats.markup import environment
from dropqueue.reports.outlook import Outlook
from dropqueue.reports.report import Report
from dropqueue.reports.row import Row
from dropqueue.reports.sites import Site
from dropqueue.reports.totals import Standing, standing
from dropqueue.reports.view import Trend

LONGEST = 20_000  # sites, unless everything is asked for
_FEW = 30
_MOST_GROUPS, _FIRST_PAGE_GROUPS = 100, 8


class _Item(NamedTuple):
    """One site of the table."""

    row: Row
    stands: Standing
    action: str
    about: str
    notes: list[str]
    answers: list[str]
    advisories: Markup | None


def write(report: Report, out: BinaryIO) -> None:
    data, today, jinja = report.data, report.data.today, environment()
    template = jinja.get_template("report.html")
    parts = jinja.get_template("parts.html").module
    affected: Counter[tuple[tuple[str, ...], tuple[str, ...]]] = Counter()

    # Thousands of sites share a few lists of advisories.
    @functools.lru_cache(maxsize=1024)
    def advisories(sure: tuple[str, ...], possible: tuple[str, ...]) -> Markup | None:
        lists = (wording.gravest_first(names, data) for names in (sure, possible))
        return parts.site_advisories(*lists) if sure or possible else None  # type: ignore[attr-defined]

    def items(sites: Iterable[tuple[str, Site]]) -> Iterator[_Item]:
        for _, site in sites:
            row = site.row
            names = tuple(row["advisories"]), tuple(row["possible_advisories"])
            affected[names] += 1
            notes, answers = wording.site_notes(site, data), briefing.answers(report, row)
            about = filter(None, (wording.behind(row, today), wording.support(row, today)))
            yield _Item(
                row,
                standing(row),
                wording.action(row),
                wording.upper_first("; ".join(about)),
                notes,
                answers,
                advisories(*names),
            )

    def appendix() -> list[tuple[Advisory, int, int]]:
        """Each advisory of the listed sites, with how many it affects and how many more it may."""
        sure, possible = Counter[str](), Counter[str]()
        for names, sites in affected.items():
            sure.update(dict.fromkeys(names[0], sites))
            possible.update(dict.fromkeys(names[1], sites))
        return [(one, sure[one.id], possible[one.id]) for one in wording.gravest_first(sure | possible, data)]

    briefings = briefing.briefings(report)
    column = report.grouping_column or owner_column(report.columns)
    limit = None if report.view.everything else LONGEST
    stream = template.stream(
        report=report,
        title=briefing.title(report),
        briefings=briefings,
        stale=briefing.staleness(report),
        outlook=Outlook(report.speakers(), data, column)
        if _wants_overview(report) and not briefings
        else None,
        trend=_trend(report),
        grouped_by=column,
        most_groups=_MOST_GROUPS if report.grouping_column else _FIRST_PAGE_GROUPS,
        items=items(report.worst_first(limit)),
        shown=min(report.listed, limit or report.listed),
        answer_headers=briefing.answer_headers(report),
        columns=report.shown_columns(),
        appendix=appendix,
        today=today,
    )
    stream.enable_buffering(1000)
    out.writelines(piece.encode() for piece in stream)


def _wants_overview(report: Report) -> bool:
    """The owner of a few sites wants the sites themselves first."""
    return bool(report.grouping_column) or report.totals.drupal > (_FEW if report.whose else 0)


def _trend(report: Report) -> Trend:
    """The history counts the watched sites, so it fits only a report on much the same ones."""
    view = report.view
    fits = report.watched >= 0.8 * max(len(view.watched), report.totals.total()) and not report.whose
    return view.trend if fits and len(view.trend) > 1 else ()
