"""Asks one Drupal installation for its files, sparingly, and never for the installer by accident."""

import re
import secrets
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from dropqueue.drupal.detect.signs import NEW, OLD
from dropqueue.fetch import PAGE_LIMIT, FetchError, Reply, Visit

MAX_REQUESTS = 14
# Every release has one of these. An upgrade may leave the second behind.
MAIN_SCRIPTS = {"core/misc/drupal.js": NEW, "misc/drupal.js": OLD}
_INSTALLER = re.compile(r"(?:/core/?)?/install\.php(?![\w-])", re.IGNORECASE)
_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,200}<")
_AGE = re.compile(r"[0-9]{1,12}")
_FRESH_SECONDS = 60


def installer_base(path: str) -> str | None:
    """The folder of the site whose install.php `path` would run, or None for any other path."""
    plain = unquote(path.partition("?")[0])
    match = _INSTALLER.search(plain)
    return plain[: match.start()] + "/" if match else None


def not_installer(url: str) -> bool:
    return installer_base(urlsplit(url).path) is None


class Site:
    def __init__(self, visit: Visit, page_url: str, base: str) -> None:
        scheme, host, *_ = urlsplit(page_url)
        self.url = f"{scheme}://{host}{installer_base(base) or base}"
        self._visit = visit
        self._replies: dict[str, Reply | None] = {}
        self._throttled = False
        self.fault: str | None = None
        # Drupal lets caches keep its files for up to a year, and itself gets past them with a new query.
        self._query = "?" + secrets.token_hex(4)

    @property
    def requests_left(self) -> int:
        return 0 if self._throttled or self._visit.remaining <= 0 else MAX_REQUESTS - self._visit.requests

    def get(self, path: str, limit: int = PAGE_LIMIT) -> Reply | None:
        """The reply for `path`. None where it failed, or came from another address and so says nothing."""
        if self.requests_left <= 0:
            return None
        url, hops = self.url + path + ("" if path.endswith(".php") else self._query), 0

        def same_file(target: str) -> bool:
            # Such as to HTTPS, or to the same address with a query.
            nonlocal hops
            hops += 1
            here, there = urlsplit(url), urlsplit(target)
            same = (there.hostname, unquote(there.path)) == (here.hostname, unquote(here.path))
            return same and hops <= 2 and self.requests_left > 0

        with suppress(FetchError):
            reply = self._visit.get(url, limit=limit, allow=same_file)
            self._throttled = reply.status == 429
            if reply.status in (429, 503):
                self.fault = f"the site answered {reply.status}"
            return None if reply.location else reply
        return None

    def once(self, path: str) -> Reply | None:
        """Like `get`, but keeps the reply for whoever asks again."""
        if path not in self._replies:
            self._replies[path] = self.get(path)
        return self._replies[path]

    def main_script(self) -> str | None:
        """The first of MAIN_SCRIPTS that the site serves, minified or not."""
        for path in MAIN_SCRIPTS:
            reply = self.once(path)
            if (
                reply
                and is_file(reply)
                and b"Drupal.behaviors" in reply.body
                and b"Backdrop" not in reply.body
            ):
                return path
        return None


def is_file(reply: Reply) -> bool:
    """Whether a script, style sheet or text came, and not a page that stands in for a missing one."""
    return reply.status == 200 and bool(reply.body) and not _HTML.match(reply.body)


def is_from_cache(reply: Reply) -> bool:
    """Whether a cache ignored the query, so that the file may be from before an upgrade."""
    age = _AGE.match(reply.headers.get("Age", ""))
    return bool(age and int(age[0]) > _FRESH_SECONDS)
