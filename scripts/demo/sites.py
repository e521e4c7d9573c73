"""Reads from a request's path which site it is for, and how that site behaves."""

import re
import zlib
from functools import partial

from demo import pages
from demo.faults import FAULTS
from demo.server import Request, Response, Script

_TRAIT = "|".join(
    [r"site-\d+", "slow", r"delay-\d{1,4}(?:\.\d+)?", r"\d{1,4}kb", "loop", r"[45]\d\d", *FAULTS]
)
_SITE = re.compile(
    rf"/(?P<traits>(?:(?:{_TRAIT})/)*)(?:(?P<kind>drupal-\d\d?(?:\.\d{{1,3}}){{1,2}}|wordpress|plain)/)?"
)
_FILE_SECONDS = 0.05


def answer(request: Request) -> Response | Script:
    site = _SITE.match(f"{request.path}/")
    if not site:
        return pages.not_found()
    base, path, traits = site[0], request.path[site.end() :], site["traits"].split("/")
    size = next((int(trait[:-2]) * 1000 for trait in traits if trait.endswith("kb")), 2000)
    kind = site["kind"] or "plain"
    if kind.startswith("drupal-"):
        reply = pages.drupal(kind.removeprefix("drupal-"), base, path, size)
    else:
        reply = (pages.wordpress if kind == "wordpress" else pages.plain)(base, path, size)

    for trait in traits:
        if trait in FAULTS:
            return partial(FAULTS[trait], reply)
        if trait == "loop":
            reply = Response(302, headers={"Location": request.target})
        elif trait.isdigit():
            reply = Response(int(trait), b"Sorry.\n", {"Retry-After": "1"} if trait == "429" else {})
        elif trait == "slow":
            reply.delay = delay(path, slow_seconds(base))
        elif trait.startswith("delay-"):
            reply.delay = delay(path, float(trait.removeprefix("delay-")))
    return reply


def slow_seconds(base: str) -> float:
    """From 2 to 3, and always the same for one site."""
    return 2 + zlib.crc32(base.encode()) / 2**32


def delay(path: str, page_seconds: float) -> float:
    """How long `path`, given from the site's base, takes on a site whose pages take `page_seconds`."""
    if path.endswith(".php"):
        return page_seconds / 5
    return min(_FILE_SECONDS, page_seconds) if "." in path else page_seconds
