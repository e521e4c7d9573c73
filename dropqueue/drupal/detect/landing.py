"""Follows a listed address as a browser would, and finds the Drupal that it stands for, if there is one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from dropqueue.drupal.detect import installer
from dropqueue.drupal.detect.forwarding import forwards_to
from dropqueue.drupal.detect.installation import Installation, SiteKey, is_installer, site_key
from dropqueue.drupal.detect.refusals import Interruption, is_sign_on_address, is_sign_on_page, wall
from dropqueue.drupal.detect.signs import Page, read_page
from dropqueue.fetch import PAGE_LIMIT, FetchError, Reply, Visit

# Steps to another site, or by a page's own markup. Redirects within a site have fetch's limit.
_MAX_STEPS = 8
_MAX_FORWARDS = 3
_MAX_BASE_GUESSES = 2


class Hop(NamedTuple):
    """One reply on the way, and its signs."""

    reply: Reply
    page: Page

    @property
    def path(self) -> str:
        return urlsplit(self.reply.url).path


@dataclass
class Landing:
    """The reply that the answer is about. It has an installation only if that is Drupal."""

    reply: Reply
    page: Page
    installation: Installation | None = None
    # Where nothing shows the installation's folder: the page's own, so that no two sites are taken for one.
    folder: str | None = None
    hidden_by: str | None = None  # why the lack of signs proves nothing


class Journey:
    """One walk from a listed address. It leaves a site only after finding that the site is not Drupal."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._installations: dict[str, Installation] = {}
        self.notes: list[str] = []
        # A transient fault that kept us from seeing whether a folder holds Drupal.
        self.interruption: Interruption | None = None

    def land(self, url: str, first: Callable[..., Reply | None]) -> Landing | None:
        """`first` opens the listed address, `url`. None if it has nothing to open."""
        site, request, forwards = site_key(url), first, 0
        hops: list[Hop] = []  # on the current site
        left: dict[SiteKey, Hop] = {}  # the last hop on each earlier site
        signing_on = False
        for _ in range(_MAX_STEPS):
            try:
                reply = request(allow=partial(_stays_on, site))
            except FetchError as error:
                hops += (Hop(each, read_page(each)) for each in error.redirects)
                if hops and not signing_on and (landing := self._drupal_among(hops, seen=False)):
                    self.notes.append(f"where the site sends its visitors: {error}")
                    return landing
                raise
            if reply is None:
                return None
            hops += (Hop(each, read_page(each)) for each in (*reply.redirects, reply))
            page, target = hops[-1].page, reply.location
            if not target and not page.is_drupal and forwards < _MAX_FORWARDS:
                target = forwards_to(reply, page)
                target = None if target and wall(reply, page) else target
                forwards += 1
            if not target:
                return self._arrive(hops, list(left.values()), signing_on)
            if is_installer(target):
                return self._at_installer(replace(reply, location=target), target)

            request, next_site = partial(self._visit.get, target), site_key(target)
            if next_site != site:
                if not signing_on and (landing := self._drupal_among(hops, seen=False)):
                    self.notes.append(f"the site sends its visitors to {urlsplit(target).netloc}")
                    return landing
                if not signing_on:
                    left[site] = hops[-1]
                # A service that finds nobody signed on may send the visitor straight back.
                signing_on = next_site not in left and (signing_on or _leads_to_sign_on(hops[-1], target))
                site, hops = next_site, []
        raise FetchError("the site redirects in a loop, or through too many sites")

    def _arrive(self, hops: list[Hop], left: list[Hop], signing_on: bool) -> Landing:
        reply, page = hops[-1]
        if not signing_on and (landing := self._drupal_among(hops, seen=True)):
            return landing
        host = urlsplit(reply.url).netloc
        if signing_on or (left and is_sign_on_page(reply, page)):
            return Landing(*left[-1], hidden_by=f"a sign-on page at {host} hides the site")
        # A page hides nothing if its server says that it has no such files.
        if any(each.status == 404 for place in self._installations.values() for each in place.replies()):
            return Landing(reply, page)
        if is_sign_on_page(reply, page):
            return Landing(reply, page, hidden_by=f"a sign-on page at {host} hides the site")
        if len(reply.body) >= PAGE_LIMIT and not page.has_body:
            return Landing(reply, page, hidden_by="the page's head is too large to read to its end")
        return Landing(reply, page)

    def _drupal_among(self, hops: list[Hop], seen: bool) -> Landing | None:
        """The Drupal behind these hops on one site. `seen` says whether the last is the end of the way."""
        last = hops[-1]
        if last.reply.status == 429 or last.page.backdrop:
            return None
        if seen and last.page.is_drupal:
            here = self._locate(last)
            assert here.installation
            return self._behind_redirect(hops, here.installation) or here
        if signed := next((hop for hop in hops if hop.page.is_drupal), None):
            return self._locate(signed)
        if last.reply.status >= 500 and not last.page.may_be_drupal and not wall(*last):
            return None  # a server in trouble is spared more requests, and tried again later
        for hop, folder in _places(hops, seen and last.reply.status < 400):
            if landing := self._by_files(hop, folder):
                return landing
        return None

    def _by_files(self, hop: Hop, folder: str) -> Landing | None:
        installation = self._installation(hop, folder)
        script = self._main_script(installation)
        if script and hop.page.generator and not hop.page.signs:
            # A move to other software often leaves Drupal's files in place, so it has to answer too.
            login = installation.get("user/login")
            self.interruption = self.interruption or installation.interruptions.get("user/login")
            if not login or not read_page(login).is_drupal:
                self.notes.append(f"the site still serves {script}, but {hop.page.generator} made its page")
                return None
        if script:
            self.notes.append(f"signs of Drupal: the site serves {script}")
            return Landing(*hop, installation)
        # A missing file in any folder may be passed to a Drupal in the root, so only the root counts.
        for reply in installation.replies() if folder == "/" else ():
            if reply.status == 404 and (page := read_page(reply)).is_drupal:
                self.notes.append("Drupal answers for the site's missing files")
                return Landing(hop.reply, page, installation)
        return None

    def _behind_redirect(self, hops: list[Hop], here: Installation) -> Landing | None:
        """Another Drupal on the same site, which sends its visitors to the one `here`."""
        base, end = urlsplit(here.url).path, hops[-1]
        for hop in hops[:-1]:
            if not f"{hop.path}/".startswith(base):
                folders = _folders_above(hop.path)
            elif hop.path.endswith("/") and not f"{end.path}/".startswith(hop.path):
                folders = [hop.path]  # it may lie inside the other, but is no language or section of it
            elif hop.page.majors and end.page.majors and hop.page.majors[0] not in end.page.majors:
                folders = [base]  # under the name with or without www.
            else:
                continue
            for folder in folders:
                other = self._installation(hop, folder)
                if other is not here and self._main_script(other):
                    self.notes.append(f"the site sends its visitors to another Drupal, at {here.url}")
                    return Landing(*hop, other)
        return None

    def _locate(self, hop: Hop) -> Landing:
        """Finds the folder of the Drupal that made this reply."""
        folders = _folders_above(hop.path)
        if hop.page.base or folders == ["/"]:
            return Landing(*hop, self._installation(hop, hop.page.base or "/"))
        for folder in folders:
            if self._main_script(installation := self._installation(hop, folder)):
                return Landing(*hop, installation)
        return Landing(*hop, installation, folder=self._installation(hop, folders[0]).url)

    def _at_installer(self, redirect: Reply, target: str) -> Landing:
        reply, page, installation = installer.examine(self._visit, redirect, target, self.notes)
        is_drupal = page.is_drupal or (page.may_be_drupal and self._main_script(installation))
        return Landing(reply, page, installation if is_drupal else None)

    def _installation(self, hop: Hop, folder: str) -> Installation:
        installation = Installation(self._visit, hop.reply.url, folder)
        return self._installations.setdefault(installation.url, installation)

    def _main_script(self, installation: Installation) -> str | None:
        script = installation.main_script()
        if not script:
            self.interruption = self.interruption or next(iter(installation.interruptions.values()), None)
        return script


def _stays_on(site: SiteKey, url: str) -> bool:
    return site_key(url) == site and not is_installer(url)


def _leads_to_sign_on(hop: Hop, target: str) -> bool:
    """An old domain that passes /user/login on to the new one is an alias, and no client of a service."""
    return is_sign_on_address(target) and (hop.path == "/" or hop.path != urlsplit(target).path)


def _places(hops: list[Hop], seen: bool) -> Iterator[tuple[Hop, str]]:
    """The folders that may hold a Drupal, where no reply proves one. `seen` says that a page was shown."""
    first, last = hops[0], hops[-1]
    if last.page.base:
        yield last, last.page.base
    elif last.page.may_be_drupal or not (seen or any(hop.path.endswith("/") for hop in hops)):
        # Drupal's own paths never end in a slash, so this may be a page deep inside it.
        yield from ((last, folder) for folder in _folders_above((last if seen else first).path))
    else:
        yield last, _own_folder(first.path)
        if seen:
            yield last, _own_folder(last.path)
    if urlsplit(first.reply.url).netloc != urlsplit(last.reply.url).netloc:
        yield first, _own_folder(first.path)


def _own_folder(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/" if "." in name or not name else f"{path}/"


def _folders_above(path: str) -> list[str]:
    """Where the Drupal of a page may lie, deepest first. A folder may also be a language or a section."""
    names = path.split("/")[1:-1]
    depths = {*range(min(len(names), _MAX_BASE_GUESSES) + 1), len(names) if path.endswith("/") else 0}
    return ["/".join(["", *names[:depth], ""]) for depth in sorted(depths, reverse=True)]
