"""What one page says about the software behind it."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin, urlsplit

from dropqueue.drupal.detect.tags import Tag, telling_tags
from dropqueue.drupal.versions import NO_END, is_version, major_of
from dropqueue.fetch import Reply

# Spans of releases (first, below) that a sign belongs to.
Span = tuple[str, str]
ANY = ("0", NO_END)
OLD = ("0", "8")  # before core moved into core/
NEW = ("8", NO_END)

# Only core's form names a major. Modules write their own, such as "Drupal 8.2" on Drupal 10.
_GENERATOR = re.compile(r"(?:^|, )Drupal(?: ([1-9]\d?) *(?:\(|;|,|$)|(?= \d|$))", re.ASCII)
_SETTINGS = re.compile(rb"""extend\(Drupal\.settings, ?\{\s{0,9}["']basePath["']""")
_BACKDROP = re.compile(rb"window\.Backdrop ?= ?\{")
_BASE_SETTING = re.compile(rb"""["']base(?:Url|Path)["']: ?["']((?:\\?/)[^"'?#]{0,500})["']""")
_REFRESH = re.compile(r"\s*+(\d{1,9})[\d.]*+\s*+[;,]\s*+(?:url\s*+=\s*+)?['\"]?([^'\"]+)", re.I | re.ASCII)
_ASSET_WORDS = re.compile(rb"/(?:core|misc|modules|themes|sites|css_|js_)")
_ASSET = re.compile(
    r"""/(?: (?P<new> core/ (?:misc|modules|themes|assets/vendor|profiles) / )
           | (?P<old> misc/ (?:drupal|jquery\.once|jquery|ajax|batch|progress|form|form-single-submit|states
                              |collapse|textarea|autocomplete)\.js$
                    | misc/favicon\.ico$
                    | modules/system/ (?:defaults|system|system\.base)\.css$ )
           | (?P<contrib> sites/all/ (?:modules|themes) / | (?:modules|themes)/ (?:contrib|custom) / )
           | sites/[^/]+/files/ )""",
    re.VERBOSE,
)
_AGGREGATE = re.compile(
    r"/(?:css|js)_(?:([0-9a-f]{32}(?:_\d+)?)|[\w-]{43}|_[\w-]{133})\.(?:css|js)$", re.ASCII
)
# Scripts whose ?v= is core's version, not that of a library.
_VERSIONED = re.compile(
    r"""core/ (?:misc|modules|themes) / (?!jquery\.form|modernizr) .* \.js$
      | misc/ (?:ajax|batch|progress|form|form-single-submit|states|collapse|textarea|autocomplete) \.js$""",
    re.VERBOSE,
)
_MAX_ASSETS = 200
_MAX_REFRESH_DELAY = 30  # seconds; beyond it, a page that reloads or logs out and not one that has moved


@dataclass
class Page:
    url: str
    # One strong sign, or two weak ones, make it Drupal. Each is a description and the releases it fits.
    strong: dict[str, Span] = field(default_factory=dict)
    weak: dict[str, Span] = field(default_factory=dict)
    hinted: bool = False  # has an address like Drupal's, which other software has too
    majors: list[int] = field(default_factory=list)  # from each generator tag and header
    versions: dict[str, str] = field(default_factory=dict)  # each stated version, and one script that has it
    base: str | None = None  # the path that Drupal is installed under
    neighbour: str | None = None  # the path of a Drupal whose files a page of other software borrows
    backdrop: bool = False
    has_body: bool = False
    body_classes: frozenset[str] = frozenset()
    title: str = ""
    refresh: str | None = None

    @property
    def is_drupal(self) -> bool:
        return not self.backdrop and (bool(self.strong) or len(self.weak) >= 2)

    @property
    def may_be_drupal(self) -> bool:
        return not self.backdrop and bool(self.strong or self.weak or self.hinted)

    @property
    def signs(self) -> dict[str, Span]:
        return self.strong | self.weak


def read_page(reply: Reply) -> Page:
    reader = _Reader(reply.url)
    reader.headers(reply)
    for tag in telling_tags(reply.body):
        reader.tag(tag)
    return reader.finish()


class _Reader:
    def __init__(self, url: str) -> None:
        self.page = Page(url)
        self.address = urlsplit(url)
        self.links_from = url
        self.assets = 0
        self.asset_bases: dict[str, bool] = {}  # and whether it holds even where the page lies outside it
        self.shown: dict[str | None, Page] = {}  # what the assets under each base show
        self.aggregates_scripts = False

    def headers(self, reply: Reply) -> None:
        headers = reply.headers
        self.generator(headers.get("X-Generator", ""), "the X-Generator header")
        if "X-Drupal-Dynamic-Cache" in headers:
            self.page.strong["an X-Drupal-Dynamic-Cache header"] = NEW
        elif "X-Drupal-Cache" in headers:
            self.page.strong["an X-Drupal-Cache header"] = ANY
        if headers.get("Expires", "").startswith("Sun, 19 Nov 1978"):
            self.page.weak["Drupal's Expires header"] = ANY
        self.page.backdrop |= "X-Backdrop-Cache" in headers

    def generator(self, value: str, where: str) -> None:
        self.page.backdrop |= value.startswith("Backdrop")
        if match := _GENERATOR.search(value):
            self.page.strong[f'"{match[0].strip(", (;")}" in {where}'] = ANY
            if match[1]:
                self.page.majors.append(int(match[1]))

    def tag(self, tag: Tag) -> None:
        # Most tags are dismissed by their source, which is far cheaper than splitting it into attributes.
        match tag.name:
            case b"script":
                self.script(tag)
            case b"link" if _ASSET_WORDS.search(tag.source):
                self.link(tag.attributes())
            case b"meta" if b"generator" in (source := tag.source.lower()) or b"refresh" in source:
                self.meta(tag.attributes())
            case b"body":
                self.body(frozenset(tag.attributes().get("class", "").split()))
            case b"title" if not self.page.title:
                self.page.title = tag.content[:200].decode(errors="replace").strip()
            case b"base":
                self.links_from = _join(self.page.url, tag.attributes().get("href", "")) or self.page.url
            case b"":
                self.marked(tag.attributes())

    def meta(self, attributes: dict[str, str]) -> None:
        content = attributes.get("content", "")
        if attributes.get("name", "").lower() == "generator":
            self.generator(content.strip(), "the generator tag")
        elif attributes.get("http-equiv", "").lower() == "refresh":
            match = _REFRESH.match(content)
            if match and int(match[1]) <= _MAX_REFRESH_DELAY and not self.page.refresh:
                self.page.refresh = _join(self.links_from, match[2].strip())

    def body(self, classes: frozenset[str]) -> None:
        self.page.has_body = True
        self.page.body_classes = self.page.body_classes or classes
        if "not-logged-in" in classes and classes & {"front", "not-front"}:
            self.page.weak["Drupal's body classes"] = ANY

    def marked(self, attributes: dict[str, str]) -> None:
        # Others, such as data-drupal-link-system-path, travel with text that is pasted or migrated.
        if "data-drupal-selector" in attributes or "data-drupal-messages-fallback" in attributes:
            self.page.strong["data-drupal attributes"] = NEW
        elif any(name.startswith("data-drupal-") for name in attributes):
            self.page.weak["data-drupal attributes"] = NEW

    def script(self, tag: Tag) -> None:
        page = self.page
        if b"drupal-settings-json" in tag.source:
            if tag.attributes().get("data-drupal-selector") == "drupal-settings-json":
                self.settings(tag.content, 0, "drupalSettings", NEW)
        elif _ASSET_WORDS.search(tag.source):
            self.asset(tag.attributes().get("src", ""))
        elif b"json" not in tag.source and b"text/template" not in tag.source:
            if match := _SETTINGS.search(tag.content):
                span = ("7", "8") if b'"ajaxPageState"' in tag.content else ("6", "8")
                self.settings(tag.content, match.start(), "Drupal.settings", span)
            page.backdrop |= bool(_BACKDROP.search(tag.content, 0, 200))

    def settings(self, script: bytes, start: int, name: str, span: Span) -> None:
        self.page.strong[name] = span
        if not self.page.base and (match := _BASE_SETTING.search(script, start)):
            base = match[1].replace(b"\\/", b"/").decode(errors="replace")
            # The installer gives its own address, such as /core/install.php/.
            self.page.base = re.sub(r"/(?:core/)?\w+\.php/?$", "/", base).rstrip("/") + "/"

    def link(self, attributes: dict[str, str]) -> None:
        if {"stylesheet", "icon", "preload"}.intersection(attributes.get("rel", "").lower().split()):
            self.asset(attributes.get("href", ""))

    def asset(self, link: str) -> None:
        self.assets += 1
        if self.assets > _MAX_ASSETS:
            return
        if link.startswith("/") and not link.startswith("//") and self.links_from == self.page.url:
            own, (path, _, query) = True, link.partition("?")
        elif url := _join(self.links_from, link):
            _, host, path, query, _ = urlsplit(url)
            own = host.lower() == self.address.netloc
        else:
            return
        match = _ASSET.search(path)
        base, name = (path[: match.start() + 1], path[match.start() + 1 :]) if match else (None, "")
        shown = self.shown.setdefault(base, Page("")) if own else Page("")
        if aggregate := _AGGREGATE.search(path):
            self.aggregates_scripts |= own and path.endswith(".js")
            if "delta=" in query and "include=" in query:
                shown.weak["aggregates in the style of 10.1 and later"] = ("10.1", NO_END)
            else:
                shown.weak["Drupal's names for aggregates"] = ("6", "7") if aggregate[1] else ("7", NO_END)
        if match and base:
            self.asset_bases.setdefault(base, own and not match["contrib"])
            self.page.hinted |= own
            self.page.backdrop |= own and name == "core/misc/backdrop.js"
            if match["new"] or match["old"]:
                shown.weak["addresses of core's files"] = NEW if match["new"] else OLD
                self.core_file(shown, name, query)
            elif match["contrib"]:
                shown.weak["Drupal's folders for modules and themes"] = ANY
        if shown.weak and not own:
            # A CDN, or another site whose header this one embeds: all of it together is one weak sign.
            self.page.weak["Drupal's files on another host"] = ANY

    def core_file(self, shown: Page, name: str, query: str) -> None:
        if name in ("misc/drupal.js", "core/misc/drupal.js"):
            shown.strong[f"the script {name}"] = NEW if name.startswith("core/") else OLD
        version = query.partition("&")[0].removeprefix("v=")
        if query.startswith("v=") and "." in version and is_version(version) and _VERSIONED.match(name):
            major = major_of(version)
            whole = version.count(".") == 2 or version.endswith("-dev")
            if (major >= 8 and whole) if name.startswith("core/") else major == 7:
                shown.versions.setdefault(version, name[:200])

    def finish(self) -> Page:
        # A CDN may add folders of its own, so its prefix counts only where the page lies under it too.
        here = self.address.path + "/"
        bases = sorted(self.asset_bases, key=lambda base: (not here.startswith(base), -len(base)))
        fitting = (base for base in bases if here.startswith(base) or self.asset_bases[base])
        self.page.base = self.page.base or next(fitting, None)
        if self.page.base and not here.startswith(self.page.base) and not self.page.signs:
            return replace(self.page, neighbour=self.page.base, base=None, hinted=False)
        for base, shown in self.shown.items():
            if base not in (None, self.page.base) and self.page.base in self.asset_bases:
                continue  # another site on this host
            self.page.strong |= shown.strong
            self.page.weak |= shown.weak
            # A script that escaped aggregation was typed into a theme, and so was its version.
            if base == self.page.base and not self.aggregates_scripts:
                self.page.versions = shown.versions
        return self.page


def _join(base: str, link: str) -> str | None:
    try:
        url = urljoin(base, link)
        return url if urlsplit(url).scheme in ("http", "https") else None
    except ValueError:
        return None
