"""What a report says before its list of sites, for the table, the page and the workbook alike."""

from typing import NamedTuple

from dropqueue.drupal.judge.facts import CORE, Advisory
from dropqueue.drupal.judge.ranges import LOWEST, key_of
from dropqueue.reports import wording
from dropqueue.reports.columns import fold
from dropqueue.reports.report import Report
from dropqueue.reports.row import Row
from dropqueue.reports.view import Exposure, exposure, project_of
from dropqueue.text import count

NO_VERSION = "version unknown"


class Briefing(NamedTuple):
    """The answer to one --advisory or --module."""

    title: str
    headline: str
    facts: list[str]
    numbers: list[tuple[str, int]]
    caveat: str
    advisory: Advisory | None = None


def title(report: Report) -> str:
    """For example "Drupal report: Library"."""
    name = report.view.title or ("Drupal report" if report.has_sites else "Job report")
    whose = ", ".join(
        report.spellings.get(fold(value)) or value or f"no {column}" for column, value in report.whose
    )
    if "{}" in name:
        return name.replace("{}", whose or "all")
    return f"{name}: {whose}" if whose else name


def staleness(report: Report) -> str | None:
    """Why the release data is too old for good news, where any verdict rests on it."""
    return report.data.why_stale(report.about_modules) if report.totals.drupal else None


def footnotes(report: Report) -> list[str]:
    """What the report's good news rests on, and what it leaves out."""
    data = report.data.describe(report.about_modules)
    return list(filter(None, (wording.coverage(report.totals), data, staleness(report))))


def briefings(report: Report) -> list[Briefing]:
    advisories, modules = report.selection.advisories, report.selection.modules
    return [*(_on_advisory(report, one) for one in advisories), *(_on_module(report, one) for one in modules)]


def answer_headers(report: Report) -> list[str]:
    """The columns that --advisory and --module add to a list of sites."""
    _, advisories, modules = report.selection
    names = [advisory.id for advisory in advisories] if len(advisories) != 1 else ["Exposure"]
    return [*names, *map(wording.project_name, modules)]


def answers(report: Report, row: Row) -> list[str]:
    """The row's cells in those columns."""
    cells: list[str] = [exposure(row, advisory) or "" for advisory in report.selection.advisories]
    for name in report.selection.modules:
        project = project_of(row, name)
        cells.append((project["version"] or NO_VERSION) if project else "")
    return cells


def _on_advisory(report: Report, advisory: Advisory) -> Briefing:
    *numbers, (_, unchecked) = [(str(name), report.exposures[advisory.id, name]) for name in Exposure]
    (_, sure), (_, maybe), _ = numbers
    headline = f"{sure:,} of {count(report.totals.total(), 'site')} {'is' if sure == 1 else 'are'} affected"
    published = advisory.date and f"published {advisory.date}"
    facts = [advisory.risk or wording.UNKNOWN_RISK, published, wording.fixes(advisory), *advisory.cves]
    return Briefing(
        f"{advisory.id}: {wording.advisory_title(advisory)}",
        headline + (f", and {maybe:,} more may be" if maybe else ""),
        [fact for fact in facts if fact],
        numbers,
        _unseen(unchecked, advisory.project) if advisory.project != CORE else "",
        advisory,
    )


def _on_module(report: Report, name: str) -> Briefing:
    versions = {version: n for (module, version), n in (+report.module_versions).items() if module == name}
    having = sum(versions.values())
    ordered = sorted(versions, key=lambda version: (version is None, key_of(version or "") or LOWEST))
    sites, shown = count(report.totals.total(), "site"), wording.project_name(name)
    return Briefing(
        shown,
        f"{having:,} of {sites} {'is' if having == 1 else 'are'} known to have {shown}",
        [],
        [(version or NO_VERSION, versions[version]) for version in ordered],
        _unseen(report.without_inventory[name], name),
    )


def _unseen(sites: int, project: str) -> str:
    others, name = count(sites, "other Drupal site"), wording.project_name(project)
    return f"Modules were not judged for {others}, which may have {name} too." if sites else ""
