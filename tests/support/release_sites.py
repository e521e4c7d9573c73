"""What a site on any real release answers, stock or hardened, with its files read from git clones.

    releases = find_releases(clones)
    with Server(lambda request: answer(releases["10.2.6"], request.path[1:], hardened=True)) as server: ...

Files and the stated version are the release's own. Pages are written here, with the signs that real
installs show. Hardened means no generator tag or header, aggregated scripts, and *.txt and *.php denied.
"""

import json
import mimetypes
import re
from functools import lru_cache

from data.clones import Release
from demo.server import Response
from dropqueue.drupal.versions import major_of, version_key

_HTML = {"Content-Type": "text/html; charset=UTF-8"}
_FROM_DRUPAL = {**_HTML, "Expires": "Sun, 19 Nov 1978 05:00:00 GMT"}
_DENIED_BY_HTACCESS = re.compile(r"\.(?:php|inc|info|install|module|theme|twig|yml|sh|lock)$|composer\.json$")
_TOKEN = "real" * 10 + "abc"
_ROW = '<div class="views-row"><h3><a href="/node/1">An item</a></h3><p>A sentence about it.</p></div>\n'


def answer(
    release: Release, path: str, *, hardened: bool = False, base: str = "/", size: int = 0
) -> Response:
    """The reply for `path`, counted from the site's `base`. Pages are padded to about `size` bytes."""
    if path in ("", "user/login"):
        return _front_page(release, hardened, base, size)
    if hardened and path.endswith((".txt", ".php")):
        return Response(403, b"<h1>Forbidden</h1>", _HTML)
    content = _read(release, path)
    if content is None:
        return Response(404, b"<h1>Not Found</h1>", _HTML)
    if path in ("core/install.php", "core/authorize.php"):
        return _maintenance_page(release, base, installer="install" in path)
    if _DENIED_BY_HTACCESS.search(path):
        return Response(403, b"<h1>Forbidden</h1>", _HTML)
    return Response(200, content, {"Content-Type": mimetypes.guess_type(path)[0] or "text/plain"})


@lru_cache(maxsize=8192)
def _read(release: Release, path: str) -> bytes | None:
    return release.read(path)


def _generator(major: int) -> str:
    return f"Drupal {major} ({'http://drupal.org' if major == 7 else 'https://www.drupal.org'})"


def _front_page(release: Release, hardened: bool, base: str, size: int) -> Response:
    major = major_of(release.version)
    headers, head = dict(_FROM_DRUPAL), []
    if major >= 7 and not hardened:
        headers["X-Generator"] = _generator(major)
        head.append(f'<meta name="Generator" content="{_generator(major)}">')

    # Drupal 8 and later aggregate from the start.
    if major >= 8 or hardened:
        lazy = version_key(release.version) >= (10, 1)
        query = "?delta=0&amp;language=en&amp;theme=olivero&amp;include=eJx" if lazy else ""
        token = "0f" * 16 if major == 6 else _TOKEN
        head.append(f'<link rel="stylesheet" href="{base}sites/default/files/css/css_{token}.css{query}">')
    else:
        sheet = "system.base.css" if major == 7 else "system.css"
        head.append(f'<link rel="stylesheet" href="{base}modules/system/{sheet}?a1">')

    # An anonymous front page of Drupal 6 or 8 has no settings and no script of core's.
    if major == 7:
        if not hardened:
            head.append(f'<script src="{base}misc/drupal.js?a1"></script>')
        settings = json.dumps({"basePath": base, "pathPrefix": "", "ajaxPageState": {"theme": "bartik"}})
        head.append(f"<script>jQuery.extend(Drupal.settings, {settings});</script>")
    elif major >= 9:
        settings = json.dumps({"path": {"baseUrl": base, "pathPrefix": ""}})
        head.append(
            f'<script type="application/json" data-drupal-selector="drupal-settings-json">{settings}</script>'
        )
    if major >= 8:
        headers["X-Drupal-Dynamic-Cache"] = "MISS"
    return Response(200, _html("A site", "\n".join(head), size), headers)


def _maintenance_page(release: Release, base: str, installer: bool) -> Response:
    constant = re.search(rb"const VERSION = '(.+?)'", _read(release, "core/lib/Drupal.php") or b"")
    assert constant, f"{release.version} has no VERSION"
    script = "core/themes/seven/js/mobile.install.js"
    if _read(release, script) is None:
        script = script.replace("seven", "claro")
    head = (
        f'<meta name="Generator" content="{_generator(major_of(release.version))}">\n'
        f'<script src="{base}{script}?v={constant[1].decode()}"></script>'
    )
    status, title = (200, "Drupal already installed") if installer else (403, "Access denied")
    return Response(status, _html(title, head, 0), _FROM_DRUPAL)


def _html(title: str, head: str, size: int) -> bytes:
    rows = _ROW * (size // len(_ROW))
    return f"<!DOCTYPE html><html><head><title>{title}</title>{head}</head><body>{rows}</body>".encode()
