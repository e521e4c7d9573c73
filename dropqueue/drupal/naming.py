"""Names the release of a site that is known to be Drupal: by what it states, or else by its files."""

from typing import NamedTuple

from dropqueue.drupal import statements
from dropqueue.drupal.fingerprints import Fingerprints
from dropqueue.drupal.narrowing import Narrowing, Seen
from dropqueue.drupal.page import ANY, NEW, OLD, Page, Span
from dropqueue.drupal.site import Site
from dropqueue.drupal.statements import AUTHORIZER, INSTALLER, INSTALLER_HARMS, Statement
from dropqueue.drupal.versions import major_of, version_key, within

# Every release has one of these.
MAIN_SCRIPTS = {"core/misc/drupal.js": NEW, "misc/drupal.js": OLD}


class Answer(NamedTuple):
    major: int | None
    releases: tuple[str, ...]
    unseen: tuple[Span, ...] = ()


def name_release(site: Site, page: Page, table: Fingerprints, evidence: list[str]) -> Answer:
    """Adds to `evidence` what it sees."""
    return _Naming(site, page, table, evidence).answer()


class _Naming:
    def __init__(self, site: Site, page: Page, table: Fingerprints, evidence: list[str]) -> None:
        self.site = site
        self.page = page
        self.table = table
        self.evidence = evidence
        self.span = self.span_of_page()
        self.files = Narrowing(site, table, self.span, evidence)
        self.doubted: list[Statement] = []

    def span_of_page(self) -> Span:
        spans = list(self.page.signs.values())
        if majors := self.page.majors:
            spans.append((str(min(majors)), str(max(majors) + 1)))
        firsts, belows = (sorted(ends, key=version_key) for ends in zip(ANY, *spans, strict=True))
        if version_key(firsts[-1]) < version_key(belows[0]):
            return firsts[-1], belows[0]
        self.evidence.append("conflict: the page has signs of different major versions")
        return ANY

    def could_be(self, span: Span) -> bool:
        if self.files.scope:
            return bool(self.files.fits & self.table.between(*span))
        return within(self.span[0], *span)

    def answer(self) -> Answer:
        if answer := self.accept(statements.on_page(self.page, "the page")):
            return answer
        for path in MAIN_SCRIPTS:
            if self.could_be(OLD) and self.could_be(NEW):
                self.files.weigh(self.table.files[path], self.site.once(path))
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

    def accept(self, found: list[Statement]) -> Answer | None:
        """Drupal prints these itself, so one stands unless the page contradicts it."""
        if len(found) == 1 and within(found[0].version, *self.span):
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
        if not checked and Seen.UNKNOWN in self.files.seen.values():
            self.evidence.append(f"{statement}, which may be out of date: the files are rewritten")
            self.files.add(-(stated & -stated))
            return None
        self.evidence.append(str(statement) + ("" if checked else ", with no file to check it by"))
        if not stated:
            return Answer(major_of(statement.version), statement.releases)
        return self.tell_apart(statement)

    def from_maintenance_pages(self) -> Answer | None:
        if not self.could_be(NEW):
            return None
        for path in (INSTALLER, AUTHORIZER) if self.installer_is_safe() else (AUTHORIZER,):
            if answer := self.accept(statements.on_maintenance_page(self.site, path)):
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
        fits, unseen = self.files.conclude()
        if self.span[0] == ANY[0] and fits == self.files.scope:
            return Answer(None, ())  # it may even be older than the table
        doubted = tuple(version for statement in self.doubted for version in statement.releases)
        major = min(self.page.majors) if len(self.page.majors) == 1 else None
        return Answer(major, self.table.runs(fits) + doubted, unseen)
