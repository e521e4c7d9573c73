"""Tells a site that is not Drupal from one that could not be seen."""

import re
import time
from email.utils import mktime_tz, parsedate_tz
from http.client import responses

from dropqueue.drupal.detect.signs import Page
from dropqueue.drupal.finding import Finding, Outcome
from dropqueue.fetch import PAGE_LIMIT, Reply

MAX_RETRY_AFTER = 60.0
_CHALLENGE_HEADERS = ("CF-Mitigated", "X-Amzn-WAF-Action", "X-Vercel-Mitigated", "SG-Captcha")
_CHALLENGE_TITLE = re.compile(
    r"""just\ a\ moment | one\ moment,\ please | attention\ required | checking\ your\ browser | ddos-guard
      | access\ denied\W*$ | request\ rejected | pardon\ our\ interruption | client\ challenge
      | making\ sure\ you.{1,6}re\ not\ a\ bot | (?:human|bot)\ verification | vercel\ security\ checkpoint
      | verify(?:ing)?\ (?:that\ )?you\ are\ (?:a\ )?human | are\ you\ a\ (?:robot|human)
      | security\ check\W*$ | captcha\W*$""",
    re.IGNORECASE | re.VERBOSE,
)
# Firewalls add these to ordinary pages too, so they count only on a page with next to nothing else.
_CHALLENGE_SCRIPTS = (
    b"_Incapsula_Resource",
    b"sucuri_cloudproxy_js",
    b"_cf_chl_opt",
    b"captcha-delivery.com",
    b"/.well-known/sgcaptcha",
)
_SMALL_PAGE = 8192


def hidden(reply: Reply, page: Page) -> Finding | None:
    """The finding for a reply with no sign of Drupal that is not the site's real page."""
    status = reply.status
    answered = f"the site answered {status} {responses.get(status, '')}".rstrip()
    wait = _retry_after(reply.headers.get("Retry-After", ""))
    if status == 429:
        return Finding(Outcome.BLOCKED, error=answered, retry_after=wait or 0)
    if is_challenge(reply, page):
        return Finding(
            Outcome.BLOCKED, error="a firewall's challenge or refusal hides the site", retry_after=wait
        )
    if status >= 500 or status == 408:
        return Finding(Outcome.UNREACHABLE, error=answered, retry_after=wait or 0)
    if status >= 400 and status not in (404, 410):
        return Finding(Outcome.BLOCKED, error=answered, retry_after=wait)
    if reply.location:
        return Finding(Outcome.BLOCKED, error="the site redirects to install.php and shows nothing else")
    if status < 200 or 300 <= status < 400:
        return Finding(Outcome.UNREACHABLE, error=f"{answered}, with no page")
    # Drupal shows in a page's head, so a cut before the body leaves the question open.
    if reply.fault and len(reply.body) < PAGE_LIMIT and (page.may_be_drupal or not page.has_body):
        return Finding(Outcome.UNREACHABLE, error=reply.fault, retry_after=0)
    return None


def is_challenge(reply: Reply, page: Page) -> bool:
    return (
        any(name in reply.headers for name in _CHALLENGE_HEADERS)
        or bool(_CHALLENGE_TITLE.match(page.title))
        or (len(reply.body) < _SMALL_PAGE and any(script in reply.body for script in _CHALLENGE_SCRIPTS))
    )


def _retry_after(value: str) -> float | None:
    try:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else int(value)
    except (ValueError, OverflowError):
        return None
    return float(min(max(seconds, 0), MAX_RETRY_AFTER))
