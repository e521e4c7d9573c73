"""One attempt at one site: is it Drupal, and which release?"""

import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from dropqueue.drupal.detect.fingerprints import Fingerprints, bundled
from dropqueue.drupal.detect.landing import land, without_installer
from dropqueue.drupal.detect.naming import name_release
from dropqueue.drupal.detect.refusals import hidden
from dropqueue.drupal.detect.signs import Page
from dropqueue.drupal.detect.site import MAIN_SCRIPTS, Site
from dropqueue.drupal.finding import Basis, Finding, Outcome
from dropqueue.fetch import FetchError, InvalidAddress, Reply, Visit, parse_address

_SIGNS_SHOWN = 2


def probe(
    job: str,
    *,
    timeout: float = 30,
    insecure: bool = False,
    headers: Mapping[str, str] | None = None,
    fingerprints: Fingerprints | None = None,
) -> Finding:
    """Probe the site at the address `job`, within `timeout` seconds in all. Faults become findings."""
    try:
        address = without_installer(parse_address(job))
        with Visit(address, timeout=timeout, insecure=insecure, headers=headers) as visit:
            finding = _examine(visit, fingerprints)
    except InvalidAddress as error:
        return Finding(Outcome.INVALID, error=str(error))
    except FetchError as error:
        return Finding(Outcome.UNREACHABLE, error=str(error), retry_after=0 if error.passing else None)
    host = urlsplit(finding.url or "").hostname or address.host
    if _site_name(host) != _site_name(address.host):
        finding.redirected_to = host
        finding.evidence = (
            f"{address.host} redirects to {host}; this is that site's answer",
            *finding.evidence,
        )
    return finding


def _site_name(host: str) -> str:
    return host.rstrip(".").removeprefix("www.")


def _examine(visit: Visit, fingerprints: Fingerprints | None) -> Finding:
    evidence: list[str] = []
    reply, page, site = land(visit, evidence)
    if page.may_be_drupal and not page.is_drupal and reply.status != 429 and (path := site.main_script()):
        page.strong[f"the script {path}"] = MAIN_SCRIPTS[path]
    if reply.fault:
        evidence.append(f"only part of the page arrived: {reply.fault}")

    if page.is_drupal and reply.status != 429:
        evidence += _describe(reply, page, site)
        major, releases, unseen = name_release(site, page, fingerprints or bundled(), evidence)
        finding = Finding(
            Outcome.DRUPAL, major=major, releases=releases, unseen=unseen, probed=int(time.time())
        )
        finding.installation = site.url
        if releases:
            stated = " says " in evidence[-1] and "conflict" not in evidence[-1]
            finding.basis = Basis.STATED if stated else Basis.FILES
        if site.fault and (len(releases) != 1 or ".." in releases[0] or unseen):
            finding.cut_short, finding.retry_after = site.fault, 1
    elif page.backdrop:
        finding = Finding(Outcome.NOT_DRUPAL)
        evidence.append("this is Backdrop CMS, a fork of Drupal 7")
    else:
        finding = hidden(reply, page) or Finding(Outcome.NOT_DRUPAL)
        if finding.outcome == "not-drupal":
            status = "" if reply.status == 200 else f" (status {reply.status})"
            evidence.append(f"no sign of Drupal in the page or its headers{status}")
            if page.neighbour:
                evidence.append(f"it uses files under {page.neighbour}, which may be a Drupal site to list")
    finding.url, finding.evidence = reply.url, tuple(evidence)
    return finding


def _describe(reply: Reply, page: Page, site: Site) -> list[str]:
    lines = ["signs of Drupal: " + ", ".join(list(page.signs)[:_SIGNS_SHOWN])]
    if reply.status == 503 and (
        "maintenance-page" in page.body_classes or "maintenance" in page.title.lower()
    ):
        lines.append("the site is in maintenance mode")
    elif reply.status >= 400:
        lines.append(f"the page has status {reply.status}")
    if (base := urlsplit(site.url).path) != "/":
        lines.append(f"installed under {base}")
    return lines
