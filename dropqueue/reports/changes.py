"""Pairs the sites of two reports and says what changed, claiming only what both answers prove."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from dropqueue.drupal.versions import version_key
from dropqueue.reports import Row, wording
from dropqueue.reports.totals import NO_ANSWER, RANK, standing

# In the order in which they are listed.
CHANGES = (
    *("newly-insecure", "newly-maybe-insecure", "newly-unsupported", "downgraded", "gone-dark"),
    *("newly-drupal", "no-longer-drupal", "redirected", "changed-version", "upgraded"),
    *("back", "not-checked", "added", "removed"),
)

_ADDRESS = re.compile(r"(?:https?://)?(?:[^/?#]*@)?(?P<host>[^/?#]*)(?P<rest>[^#]*)", re.IGNORECASE)
_UNSUPPORTED = ("unsupported", "unsupported or insecure")
_DARK = ("unreachable", "blocked", "invalid")


class Answer(msgspec.Struct, frozen=True):
    """The part of a row that many sites share."""

    standing: str
    version: str  # in words; empty where the site is not known to run Drupal
    major: int | None
    candidates: tuple[str, ...]
    or_newer: bool
    older_than: str | None
    upgrade_to: str | None

    @property
    def answered(self) -> bool:
        return self.standing not in NO_ANSWER


class Site(msgspec.Struct):
    job: str
    url: str | None
    redirected_to: str | None
    error: str | None
    columns: dict[str, str]
    finished: str
    data_date: str
    answer: Answer


def sites(rows: Iterable[Row]) -> dict[str, Site]:
    """The sites by job. Of a job's several rows, the latest that has an answer speaks for it."""
    found: dict[str, Site] = {}
    answers: dict[Answer, Answer] = {}
    for row in rows:
        stands = standing(row)
        if row["kind"] not in ("probe", None):
            continue
        answer = Answer(
            "unfinished" if stands == "completed" else stands,  # by a Bash worker, which stores no answer
            wording.version(row),
            *(row["major"], tuple(row["candidates"]), row["or_newer"], row["older_than"], row["upgrade_to"]),
        )
        site = Site(
            *(row["job"], row["url"], row["redirected_to"], row["error"], row["columns"]),
            *(row["finished"] or "", row["data_date"], answers.setdefault(answer, answer)),
        )
        _keep_better(found, site.job, site)
    return found


def _keep_better(found: dict[str, Site], key: str, site: Site) -> None:
    rival = found.setdefault(key, site)
    if (site.answer.answered, site.finished) > (rival.answer.answered, rival.finished):
        found[key] = site


def _address(text: str) -> str:
    """The address without what people type in several ways: scheme, login, letter case, a last slash."""
    match = _ADDRESS.match(text.strip())
    assert match  # every part of the pattern is optional
    return match["host"].lower().removesuffix(":80").removesuffix(":443") + match["rest"].rstrip("/")


def _other_names(site: Site) -> list[str]:
    """What the site may be called in the other list. Two that redirect to a third are not one site."""
    own_url = [_address(site.url)] if site.url and not site.redirected_to else []
    return [_address(site.job), *own_url]


def _by_other_names(found: dict[str, Site]) -> dict[str, Site]:
    named: dict[str, Site] = {}
    landed: dict[str, Site] = {}
    for site in found.values():
        for index, name in zip((named, landed), _other_names(site), strict=False):
            _keep_better(index, name, site)
    return landed | named


def pairs(old: dict[str, Site], new: dict[str, Site]) -> Iterator[tuple[Site | None, Site | None]]:
    """Each new site with its old self, or None; then the old sites that are gone."""
    unmatched_old = [site for job, site in old.items() if job not in new]
    old_names = _by_other_names(old) if new.keys() - old.keys() else {}
    new_names = _by_other_names(new) if unmatched_old else {}
    for job, site in new.items():
        yield old.get(job) or next(filter(None, map(old_names.get, _other_names(site))), None), site
    for site in unmatched_old:
        if not any(name in new_names for name in _other_names(site)):
            yield site, None


def changes(old: Site | None, new: Site | None) -> list[str]:
    """What happened to one site, in the order of CHANGES."""
    if old is None or new is None:
        return ["added" if new else "removed"]
    before, after = old.answer, new.answer
    if not before.answered:
        return ["back"] if after.answered else []
    if not after.answered:
        return ["gone-dark" if after.standing in _DARK else "not-checked"]
    found = list(_worsened(before, after))
    if old.redirected_to != new.redirected_to:
        found.append("redirected")  # the two answers are different sites', so nobody upgraded anything
    elif bool(before.version) != bool(after.version):
        found.append("newly-drupal" if after.version else "no-longer-drupal")
    elif _precedes(before, after):
        found.append("upgraded")
    elif _precedes(after, before):
        found.append("downgraded")
    elif _closed(before) and _closed(after) and set(before.candidates).isdisjoint(after.candidates):
        found.append("changed-version")
    return sorted(found, key=CHANGES.index)


def _worsened(before: Answer, after: Answer) -> Iterator[str]:
    if after.standing == "insecure":
        if before.standing != "insecure":
            yield "newly-insecure"
        return
    if RANK[after.standing] <= RANK["maybe insecure"] < RANK[before.standing]:
        yield "newly-maybe-insecure"
    if after.standing in _UNSUPPORTED and before.standing not in ("insecure", *_UNSUPPORTED):
        yield "newly-unsupported"


def _closed(answer: Answer) -> bool:
    return bool(answer.candidates) and not answer.or_newer


def _precedes(first: Answer, second: Answer) -> bool:
    """Whether every release that fits `first` is older than every one that fits `second`."""
    lowest = version_key(second.candidates[0] if second.candidates else str(second.major or 0))
    if _closed(first):
        return version_key(first.candidates[-1]) < lowest
    if first.candidates:
        return first.older_than is not None and version_key(first.older_than)[:3] <= lowest[:3]
    return first.major is not None and first.major < lowest[0]
