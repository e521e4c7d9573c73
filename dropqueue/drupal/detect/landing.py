"""Follows a listed address to the page that a visitor would see."""

from dataclasses import replace
from urllib.parse import quote, urlsplit

from dropqueue.drupal.detect import statements
from dropqueue.drupal.detect.signs import Page, read_page
from dropqueue.drupal.detect.site import Site, installer_base, is_file, not_installer
from dropqueue.fetch import Address, FetchError, Reply, Visit

_MAX_REFRESHES = 3
_MAX_BASE_GUESSES = 2


def without_installer(address: Address) -> Address:
    """A listed install.php stands for its site."""
    base = installer_base(address.targets[0].path)
    if base is None:
        return address
    path = quote(base, errors="replace")
    return replace(address, targets=tuple(target._replace(path=path) for target in address.targets))


def land(visit: Visit, evidence: list[str]) -> tuple[Reply, Page, Site]:
    reply = visit.open(allow=not_installer)
    page = read_page(reply)
    for _ in range(_MAX_REFRESHES):
        if reply.location or page.is_drupal or not page.refresh or page.refresh == reply.url:
            break
        if not not_installer(page.refresh):
            reply = replace(reply, location=page.refresh)
            break
        reply = visit.get(page.refresh, allow=not_installer)
        page = read_page(reply)
    if reply.location:
        return _at_installer(visit, reply, reply.location, evidence)
    return reply, page, _site_of(visit, page)


def _site_of(visit: Visit, page: Page) -> Site:
    if page.base or not page.is_drupal:
        return Site(visit, page.url, page.base or "/")
    # The page names none of Drupal's files. A folder in its address may be the base, a language or a section.
    folders = urlsplit(page.url).path.split("/")[1:-1]
    for depth in range(min(len(folders), _MAX_BASE_GUESSES), 0, -1):
        site = Site(visit, page.url, "/".join(["", *folders[:depth], ""]))
        if site.main_script():
            return site
    return Site(visit, page.url, "/")


def _serves(site: Site, path: str) -> bool:
    reply = site.once(path)
    return bool(reply and is_file(reply))


def _at_installer(visit: Visit, redirect: Reply, url: str, evidence: list[str]) -> tuple[Reply, Page, Site]:
    path = urlsplit(url).path
    site = Site(visit, url, installer_base(path) or "/")
    in_core = "/core/" in path.lower()
    if not (
        _never_installed_or_safe(site, redirect) if in_core else not _serves(site, "core/misc/drupal.js")
    ):
        evidence.append("the site redirects to install.php, which was left alone as a visit may harm it")
        page = Page(redirect.url, hinted=True)
        if in_core:
            reply = site.once(statements.AUTHORIZER)
            page = replace(read_page(reply), url=redirect.url, hinted=True) if reply else page
        return redirect, page, site
    reply = site.once(statements.INSTALLER if in_core else "install.php")
    if not reply:
        raise FetchError("the site redirects to an installer that does not answer", passing=True)
    page = read_page(reply)
    if page.is_drupal:
        state = "is installed" if b"already installed" in reply.body else "was never installed"
        evidence.append(f"the site redirects to the installer and {state}")
    return reply, page, site


def _never_installed_or_safe(site: Site, redirect: Reply) -> bool:
    if statements.changelog_clears_installer(site):
        return True
    # Drupal with no database answers 302, and cannot show authorize.php. It has no caches to corrupt.
    if redirect.status != 302 or statements.on_maintenance_page(site, statements.AUTHORIZER):
        return False
    by_drupal = "no-cache" in redirect.headers.get("Cache-Control", "") and b"Redirecting to" in redirect.body
    return by_drupal or not (_serves(site, statements.CORE_CHANGELOG) or _serves(site, "core/misc/drupal.js"))
