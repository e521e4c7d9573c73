"""Keeps the set of releases that fit a site's files, and narrows it one request at a time."""

from enum import Enum, auto

from dropqueue.drupal.detect.fingerprints import File, Fingerprints, after, at_least, digest
from dropqueue.drupal.detect.signs import NEW, Span
from dropqueue.drupal.detect.site import Site, is_file, is_from_cache
from dropqueue.drupal.versions import version_key
from dropqueue.fetch import Reply

# A site that gives nothing usable this many times in a row denies or rewrites its files.
_PATIENCE = 3
# Checking every range against later releases would cost hardened sites over 6 requests on average.
_RIVALS_WORTH_A_REQUEST = 4  # for each release in the range


class Seen(Enum):
    KNOWN = auto()
    UNKNOWN = auto()  # served, but rewritten, patched, kept by a cache or newer than the table
    MISSING = auto()
    NOTHING = auto()  # denied, failed, redirected, or a page in its place


class Narrowing:
    def __init__(self, site: Site, table: Fingerprints, span: Span, evidence: list[str]) -> None:
        self._site = site
        self._table = table
        self._evidence = evidence
        self.scope = table.between(*span)
        self.seen: dict[str, Seen] = {}
        self._clues: list[int] = []  # the releases that each piece of evidence allows
        self._avoid: frozenset[str] = frozenset()  # paths, folders and kinds
        self._served: set[str] = set()  # folders
        self._has_weak_clue = False
        self._misses = 0

    def add(self, releases: int) -> None:
        """A clue that is weaker than a digest, such as a 404 or a generator tag."""
        self._clues.append(releases)
        self._has_weak_clue = True

    @property
    def recognised(self) -> bool:
        return Seen.KNOWN in self.seen.values()

    @property
    def conflict(self) -> bool:
        return bool(self.scope) and not self._by_faults(self.scope)[0]

    @property
    def fits(self) -> int:
        """The releases that fit all evidence; in a conflict, the nearest on every side of it."""
        fits = self._nearest(self.scope)
        if self.conflict:
            for clue in self._clues:
                fits |= self._nearest(clue & self.scope)
        return fits

    @property
    def nearly_fits(self) -> int:
        """Those that would fit too if one file were patched."""
        return self.fits | self._by_faults(self.scope)[1]

    def _by_faults(self, releases: int) -> list[int]:
        """Element n holds those of `releases` that at most n clues contradict."""
        levels = [releases] * (len(self._clues) + 2)
        for clue in self._clues:
            levels = [level & clue | fewer for level, fewer in zip(levels, [0, *levels], strict=False)]
        return levels

    def _nearest(self, releases: int) -> int:
        return next(filter(None, self._by_faults(releases)), 0)

    def _worth_asking(self, spare: int = 0) -> bool:
        patience = _PATIENCE * (2 if self.recognised else 1)
        return self._misses < patience and self._site.requests_left > spare

    def narrow(self, spare: int = 0) -> None:
        """Ask for files until none would tell more, leaving `spare` requests."""
        while self._worth_asking(spare):
            releases = self._nearest(self.scope)
            file = self._table.best_split(releases, self._avoid)
            if not file:
                break
            if self.ask(file) is Seen.MISSING:
                self._weigh_absence(file, releases)

    def confirm(self, spare: int = 0) -> None:
        """Test the answer against releases that one clue ruled out: a file may be patched or deleted."""
        while (self.recognised or not self.seen) and not self.conflict and self._worth_asking(spare):
            fits, nearly, *_ = self._by_faults(self.scope)
            rivals = nearly & ~fits
            later, size = rivals & after(fits), fits.bit_count()
            if size > 1 and later.bit_count() < size * _RIVALS_WORTH_A_REQUEST and not self._has_weak_clue:
                rivals &= ~later
            file = self._table.best_check(fits, rivals, self._avoid)
            if not file:
                break
            if self.ask(file) is Seen.MISSING:
                self._weigh_absence(file, nearly)
            self.narrow(spare)

    def supports(self, stated: int) -> bool:
        """Whether the files allow `stated`. Statements go stale, so later releases are the rivals."""
        while self._misses < _PATIENCE - 1 and self._site.requests_left > 0 and self.fits & stated:
            file = self._table.best_check(stated, self.fits & after(stated), self._avoid)
            if not file and not self.recognised:
                file = self._table.best_check(stated, self.scope & ~stated, self._avoid)
            if not file:
                break
            self.ask(file)
        return bool(self.fits & stated) and not self.conflict

    def ask(self, file: File) -> Seen:
        return self.weigh(file, self._site.get(file.path, limit=file.kilobytes * 2048 + 65_536))

    def weigh(self, file: File, reply: Reply | None) -> Seen:
        seen = Seen.NOTHING
        if reply and reply.status in (404, 410):
            seen = Seen.MISSING
        elif reply and reply.complete and is_file(reply):
            self._served.add(file.folder)
            self._avoid -= {file.folder}
            seen = self._weigh_content(file, reply)
        self.seen[file.path] = seen
        self._misses = 0 if seen is Seen.KNOWN else self._misses + 1
        self._avoid |= {file.path}
        # The whole module or theme may be deleted or denied. Core cannot do without misc/.
        if file.folder not in self._served and not file.folder.endswith("misc"):
            self._avoid |= {file.folder}
        # A CDN may minify scripts and leave style sheets alone, or the reverse.
        alike = [other for path, other in self.seen.items() if path.endswith(file.kind)]
        if alike == [Seen.UNKNOWN] * 2:
            self._avoid |= {file.kind}
        return seen

    def _weigh_content(self, file: File, reply: Reply) -> Seen:
        holders = file.variants.get(digest(reply.body))
        if not holders:
            self._evidence.append(f"{file.path} matches no known release")
            return Seen.UNKNOWN
        match = f"{file.path} matches {self._table.describe(holders & self.scope or holders)}"
        if is_from_cache(reply):
            self.add(at_least(holders))
            self._evidence.append(f"{match}, but came from a cache and may be out of date")
            return Seen.UNKNOWN
        self._clues.append(holders)
        self._evidence.append(match)
        return Seen.KNOWN

    def _weigh_absence(self, file: File, releases: int) -> None:
        """Owners delete what they do not use, so a 404 counts only beside a file that is served."""
        lacking = releases & ~file.present
        if not lacking:
            return
        neighbour = self._table.neighbour(file.folder, lacking)
        if file.folder not in self._served and neighbour and neighbour.path not in self.seen:
            self.ask(neighbour)
        if file.folder in self._served:
            self._misses = 0
            self.add(~file.present)
            self._evidence.append(f"{file.path} is missing, though its folder is served")
        else:
            # Files that came with it would be missing too.
            same = (other.path for other in self._table.files.values() if other.present == file.present)
            self._avoid = self._avoid.union(same)

    def conclude(self, span: Span) -> tuple[int, tuple[Span, ...]]:
        """The known releases that the site may run, and the ranges of `span` beyond the table."""
        fits = self.fits
        odd = self.conflict or any(
            seen is Seen.UNKNOWN or (seen is Seen.MISSING and not fits & ~self._table.files[path].present)
            for path, seen in self.seen.items()
        )
        # Odd files among those of a live branch may come from a release of another line: a later one
        # that undid a change, or the next minor of an earlier major, which takes backports.
        live = fits & self._table.recent & self._table.between(*NEW) if odd else 0
        releases, unseen = fits, []
        for newest, (start, end) in self._table.frontier:
            first = max(start, span[0], key=version_key)
            below = min(end, span[1], key=version_key)
            if version_key(first) >= version_key(below):
                continue
            backports = newest < live and start.endswith(".0") and not newest & fits
            if newest & fits or live & (newest - 1) or backports or not self.scope:
                unseen.append((first, below))
                releases |= newest if backports else 0
        return releases, tuple(unseen)
