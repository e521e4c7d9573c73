"""Names the release of a site that is known to be Drupal: by what it states, or else by its files."""

from typing import NamedTuple

from dropqueue.drupal.detect import statements
from dropqueue.drupal.detect.fingerprints import Fingerprints, after, at_least
from dropqueue.drupal.detect.narrowing import Narrowing, Seen
from dropqueue.drupal.detect.signs import ANY, NEW, OLD, Page, Span
from dropqueue.drupal.detect.site import Site
from dropqueue.drupal.detect.statements import AUTHORIZER, INSTALLER, INSTALLER_HARMS, Statement
from dropqueue.drupal.versions import major_of, version_key, within


class Answer(NamedTuple):
    major: int | None
    releases: tuple[str, ...]
    unseen: tuple[Span, ...] = ()


def name_release(site: Site, page: Page, table: Fingerprints, evidence: list[str]) -> Answer:
    """Adds to `evidence` what it sees."""
    return _Naming(site, page, table, evidence).answer()


def _overlap(*spans: Span) -> Span | None:
    firsts, belows = (sorted(ends, key=version_key) for ends in zip(ANY, *spans, strict=True))
    return (firsts[-1], belows[0]) if version_key(firsts[-1]) < version_key(belows[0]) else None


class _Naming:
    def __init__(self, site: Site, page: Page, table: Fingerprints, evidence: list[str]) -> None:
        self.site = site
        self.page = page
        self.table = table
        self.evidence = evidence
        self.doubted: list[Statement] = []
        shown = _overlap(*page.signs.values())
        named = (str(min(page.majors)), str(max(page.majors) + 1)) if page.majors else ANY
        # A theme may keep an old generator tag, or a proxy an old header. Alone, each is only a clue.
        agreed = len(page.majors) > len(set(page.majors))
        likely = shown and _overlap(shown, named)
        if not likely:
            evidence.append("conflict: the page has signs of different major versions")
            shown = None if agreed else shown
        self.likely = likely or shown or ANY
        self.span = self.likely if agreed or not table.between(*self.likely) else shown or ANY
        self.files = Narrowing(site, table, self.span, evidence)
        if self.likely != self.span:
            self.files.add(table.between(*self.likely))

    def could_be(self, span: Span) -> bool:
        if self.files.scope:
            return bool(self.files.fits & self.table.between(*span))
        return within(self.span[0], *span)

    def answer(self) -> Answer:
        if answer := self.accept(statements.on_page(self.page, "the page"), self.likely):
            return answer
        if _overlap(self.span, OLD) and _overlap(self.span, NEW) and (path := self.site.main_script()):
            file = self.table.files[path]
            if self.files.weigh(file, self.site.once(path)) is Seen.UNKNOWN:
                self.files.add(file.present)
        if self.could_be(OLD) and (answer := self.from_changelog()):
            return answer
        # Without a major version, the files that show the installer to be safe are wanted anyway.
        early = self.page.majors or not self.could_be(INSTALLER_HARMS)
        if early and (answer := self.from_maintenance_pages()):
            return answer

        spare = 2 if self.could_be(NEW) and not early else 0
        self.files.narrow(spare)
        self.files.confirm(spare)
        answer = self.from_files()
        exact = self.files.fits.bit_count() == 1 and not answer.unseen
        return answer if exact else self.from_maintenance_pages() or answer

    def accept(self, found: list[Statement], span: Span) -> Answer | None:
        """Drupal prints these itself, so one stands unless the page contradicts it."""
        if len(found) == 1 and within(found[0].version, *span):
            self.evidence.append(str(found[0]))
            if len(found[0].releases) == 1 or not self.bits(found[0]):
                return Answer(major_of(found[0].version), found[0].releases)
            return self.tell_apart(found[0])
        for statement in found:
            if statement not in self.doubted:
                self.doubted.append(statement)
                self.evidence.append(f"conflict: {statement}, against the rest of the page")
        return None

    def bits(self, statement: Statement) -> int:
        return sum(self.table.bits.get(version, 0) for version in statement.releases)

    def tell_apart(self, statement: Statement) -> Answer:
        """Between the releases that state the same version."""
        self.files.add(self.bits(statement))
        self.files.narrow()
        fits = self.files.fits
        releases = [version for version in statement.releases if self.table.bits.get(version, -1) & fits]
        return Answer(major_of(statement.version), tuple(releases))

    def from_changelog(self) -> Answer | None:
        """A change log is easily left behind by an update, so a file has to agree with it."""
        statement = statements.in_changelog(self.site)
        if not statement:
            return None
        stated = self.bits(statement)
        if not within(statement.version, *self.span) or (stated and not self.files.supports(stated)):
            self.evidence.append(f"conflict: {statement}, but the site's other files do not")
            return None
        checked = self.files.recognised
        doubt = (statement.from_cache and stated) or Seen.UNKNOWN in self.files.seen.values()
        if doubt and (not checked or self.files.fits & after(stated)):
            self.evidence.append(f"{statement}, which may be out of date: no file confirms it")
            self.files.add(at_least(stated))
            return None
        self.evidence.append(str(statement) + ("" if checked else ", with no file to check it by"))
        if not stated:
            return Answer(major_of(statement.version), statement.releases)
        return self.tell_apart(statement)

    def from_maintenance_pages(self) -> Answer | None:
        if not self.could_be(NEW):
            return None
        for path in (INSTALLER, AUTHORIZER) if self.installer_is_safe() else (AUTHORIZER,):
            if answer := self.accept(statements.on_maintenance_page(self.site, path), self.span):
                return answer
            reply = self.site.once(path)
            if reply and reply.status == 403:
                break  # rules that deny one of these pages usually deny both
        return None

    def installer_is_safe(self) -> bool:
        if version_key(self.span[0]) >= version_key(INSTALLER_HARMS[1]):
            return True
        at_risk = self.table.between(*INSTALLER_HARMS)
        if at_risk and self.files.recognised:
            return not self.files.nearly_fits & at_risk
        return statements.changelog_clears_installer(self.site)

    def from_files(self) -> Answer:
        if self.files.conflict:
            self.evidence.append("conflict: no one release has all of these files")
        fits, unseen = self.files.conclude(self.span if self.files.conflict else self.likely)
        if self.span[0] == ANY[0] and fits == self.files.scope:
            return Answer(None, ())  # it may even be older than the table
        doubted = tuple(version for statement in self.doubted for version in statement.releases)
        major = self.page.majors[0] if len(set(self.page.majors)) == 1 else None
        return Answer(major, self.table.runs(fits) + doubted, unseen)
