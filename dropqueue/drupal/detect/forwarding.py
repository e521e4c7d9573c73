"""Where a page sends a browser without a click: by a refresh, a script or a frame."""

import html
import re

from dropqueue.drupal.detect.signs import Page, resolve
from dropqueue.drupal.detect.tags import short_text, telling_tags
from dropqueue.fetch import Reply

_REFRESH = re.compile(r"\s*+(\d{1,9})[\d.]*+\s*+[;,]\s*+(?:url\s*+=\s*+)?['\"]?([^'\"]+)", re.I | re.ASCII)
_MAX_REFRESH_DELAY = 30  # seconds; beyond it, a page that reloads or logs out and not one that has moved
# Scripts are not run, so they count only on a stub: a small page that has a line or two of text.
_STUB_BYTES, _STUB_TEXT = 32 * 1024, 300
_NAVIGATION = re.compile(
    r"""\blocation(?:(?:\.href|\.pathname)?\s*+=|\.(?:replace|assign)\()\s*+
        (?: ["'`]([^"'`$]{1,2000})["'`] | (\w{1,50})\s*+(?:[;)}]|$) )""",
    re.VERBOSE | re.MULTILINE,
)
_NEEDS_A_CLICK = re.compile(r"""(?:\.on|["'.])(?:click|submit|change)\b|\son(?:click|submit|change)\s*+=""")
_COMMENT = re.compile(r"<!--\s*+<.*?(?:-->|\Z)|^[ \t]*+//[^\n]*", re.DOTALL | re.MULTILINE)
_META = re.compile(r"""<meta\s[^<>]{0,100}?content=("[^"]*+"|'[^']*+')""", re.IGNORECASE)
_FRAME = re.compile(r"""<(i?)frame\s[^<>]{0,500}?\bsrc=["']?([^"'\s>]++)""", re.IGNORECASE)
_FULL_SIZE = re.compile(r"100(?:%|vh)")


def forwards_to(reply: Reply, page: Page) -> str | None:
    """The other address that a browser would show, if any."""
    links = [_refreshes_to(page.refresh or "")]
    text = short_text(reply.body, _STUB_TEXT) if len(reply.body) < _STUB_BYTES else None
    if text is not None and reply.status == 200:
        source = _COMMENT.sub("", reply.text)
        if not _NEEDS_A_CLICK.search(source):
            links.append(_by_script(reply.body))
        # What a script computes, its author usually repeats as a refresh inside <noscript>.
        if "location" in source:
            links += (_refreshes_to(html.unescape(content[1:-1])) for content in _META.findall(source))
        # An inline frame is the site only where it fills the window.
        fills = not text and _FULL_SIZE.search(source)
        links += (html.unescape(link) for inline, link in _FRAME.findall(source) if fills or not inline)
    targets = (resolve(link, page.links_from) for link in links if link)
    return next((str(target) for target in targets if target and str(target) != reply.url), None)


def _refreshes_to(content: str) -> str | None:
    match = _REFRESH.match(content)
    return match[2].strip() if match and int(match[1]) <= _MAX_REFRESH_DELAY else None


def _by_script(body: bytes) -> str | None:
    for tag in telling_tags(body):
        code = tag.content.decode(errors="replace") if tag.name == b"script" else ""
        code = _COMMENT.sub("", code) or tag.attributes().get("onload", "")
        if match := _NAVIGATION.search(code):
            variable = match[2] and re.search(rf"""\b{match[2]}\s*+=\s*+["']([^"']++)["']""", code)
            link = variable[1] if variable else match[1]
            return link and link.replace("\\/", "/")
    return None
