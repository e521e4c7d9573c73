"""One attempt at one site: is it Drupal, and which release?"""

import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from dropqueue.address import InvalidAddress, parse_address
from dropqueue.drupal.detect.fingerprints import Fingerprints, bundled
from dropqueue.drupal.detect.installation import site_key
from dropqueue.drupal.detect.installer import without_installer
from dropqueue.drupal.detect.landing import Journey, Landing
from dropqueue.drupal.detect.naming import Naming
from dropqueue.drupal.detect.refusals import Interruption, hidden
from dropqueue.drupal.detect.sightings import sightings
from dropqueue.drupal.finding import Finding, Outcome
from dropqueue.fetch import FetchError, Visit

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
            finding = examine(visit, address.urls[0], fingerprints)
    except InvalidAddress as error:
        return Finding(Outcome.INVALID, error=str(error))
    except FetchError as error:
        return Finding(Outcome.UNREACHABLE, error=str(error), retry_after=0 if error.transient else None)
    if finding.url and site_key(finding.url)[0] != site_key(address.urls[0])[0]:
        finding.redirected_to = host = urlsplit(finding.url).hostname
        finding.evidence = (
            f"{address.host} redirects to {host}; this is that site's answer",
            *finding.evidence,
        )
    return finding


def examine(visit: Visit, url: str, fingerprints: Fingerprints | None) -> Finding:
    """The finding for the site that `visit` opens at `url`. FetchError if it gives no reply."""
    journey = Journey(visit)
    landing = journey.land(url, visit.open)
    assert landing  # open() gives a reply or raises
    detour = visit.detour
    # A shared server may show its hoster's page on one port, and the site on the other.
    if not landing.installation and landing.reply.status != 429:
        second = Journey(visit)
        with suppress(FetchError):
            if (other := second.land(url, visit.open_next)) and other.installation:
                journey, landing, detour = second, other, visit.detour

    notes = [detour, *journey.notes] if detour else journey.notes
    if landing.reply.fault and not landing.reply.location:
        notes.append(f"only part of the page arrived: {landing.reply.fault}")
    if landing.installation:
        finding, fault = _drupal(landing, fingerprints or bundled())
        fault = fault or journey.interruption
    else:
        finding, fault = _not_seen(landing, journey.interruption), journey.interruption
    if fault:
        finding.cut_short = fault.reason
        finding.retry_after = max(fault.retry_after, finding.retry_after or 0)
    finding.url, finding.evidence = landing.reply.url, (*notes, *finding.evidence)
    return finding


def _drupal(landing: Landing, table: Fingerprints) -> tuple[Finding, Interruption | None]:
    assert landing.installation
    naming = Naming(landing.installation, landing.reply, landing.page, table)
    naming.investigate()
    finding, leaders = naming.finding(), naming.evidence.leaders
    finding.probed = int(time.time())
    finding.installation = landing.folder or landing.installation.url
    finding.evidence = (*_describe(landing), *finding.evidence)
    finding.sightings = sightings(landing.page, lambda name: bool(table.extensions.get(name, 0) & leaders))
    return finding, naming.interruption()


def _describe(landing: Landing) -> list[str]:
    assert landing.installation
    status, page = landing.reply.status, landing.page
    lines = ["signs of Drupal: " + ", ".join(list(page.signs)[:_SIGNS_SHOWN])] if page.is_drupal else []
    if status == 503 and ("maintenance-page" in page.body_classes or "maintenance" in page.title.lower()):
        lines.append("the site is in maintenance mode")
    elif status >= 400:
        lines.append(f"the page has status {status}")
    if (base := urlsplit(landing.installation.url).path) != "/":
        lines.append(f"installed under {base}")
    return lines


def _not_seen(landing: Landing, fault: Interruption | None) -> Finding:
    """The finding where no Drupal was found. It is `not-drupal` only if nothing could have hidden one."""
    reply, page = landing.reply, landing.page
    if page.backdrop:
        return Finding(Outcome.NOT_DRUPAL, evidence=("this is Backdrop CMS, a fork of Drupal 7",))
    # A sign-on page that fails, or that a wall hides, is reported as that fault or wall.
    if not (landing.hidden_by and reply.location) and (finding := hidden(reply, page)):
        return finding
    if landing.hidden_by:
        return Finding(Outcome.BLOCKED, error=landing.hidden_by)
    if fault:
        return Finding(Outcome.BLOCKED, error=f"could not ask for Drupal's files: {fault.reason}")
    status = "" if reply.status == 200 else f" (status {reply.status})"
    lines = [f"no sign of Drupal in the page, its headers or the site's files{status}"]
    if page.neighbour:
        lines.append(f"it uses files under {page.neighbour}, which may be a Drupal site to list")
    return Finding(Outcome.NOT_DRUPAL, evidence=tuple(lines))
