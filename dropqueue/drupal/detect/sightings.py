"""The modules, themes and profiles outside core that a page names. No request is made for them."""

import base64
import binascii
import re
import zlib
from collections.abc import Callable, Iterator
from urllib.parse import parse_qs

from dropqueue.drupal.detect.signs import Asset, Page
from dropqueue.drupal.finding import ProjectType, Sighting

MAX_SIGHTINGS = 200
_MAX_INFLATED = 32 * 1024
_MAX_PAGE_STATE = 128 * 1024
_NAME = re.compile(r"[A-Za-z]\w{0,49}", re.ASCII)  # a machine name
_TYPES = {"modules": ProjectType.MODULE, "themes": ProjectType.THEME}
# Owners sort extensions into folders, of which these names are conventional.
_FOLDER = re.compile(
    r"""/(?:(?P<core>core/)|(?:profiles/(?:contrib/|custom/)?(?P<profile>\w+)/))?
        (?P<type>modules|themes)/ (?:(?P<group>contrib|contributed|composer|custom|patched|features)/)?
        (?P<name>[\w-]+)/""",
    re.VERBOSE | re.ASCII,
)
_DRUPALS_OWN = re.compile(r"/(?:css|js)_|/core/|/misc/")
_PAGE_STATE = re.compile(rb'"ajaxPageState": ?\{((?:[^{}]++|\{[^{}]*+\})*+)')
_STATE_VALUE = re.compile(r'"(theme|libraries)": ?"([^"]*+)"')
_STATE_FILE = re.compile(r'"((?:sites|profiles|modules|themes)/[^"]*+)": ?1')


def sightings(page: Page, in_core: Callable[[str], bool]) -> tuple[Sighting, ...]:
    """`in_core` says whether the site's core has an extension of that name."""
    assets = _own_assets(page)
    state = _PAGE_STATE.search(page.settings)
    settings = state[1][:_MAX_PAGE_STATE].decode(errors="replace").replace("\\/", "/") if state else ""
    values = _STATE_VALUE.findall(settings)
    for query in dict.fromkeys(asset.query for asset in assets if "include=" in asset.query):
        values += ((key, each[0]) for key, each in parse_qs(query).items())

    paths = [asset.path for asset in assets] + [f"/{path}" for path in _STATE_FILE.findall(settings)]
    seen = [sighting for path in paths for sighting in _in_path(path, in_core)]
    # A path shows what kind an extension is, so it comes first. A library's prefix may be either kind.
    named = [(value, ProjectType.THEME) for key, value in values if key == "theme"]
    for packed in dict.fromkeys(value for key, value in values if key in ("include", "libraries")):
        named += ((library.partition("/")[0], ProjectType.MODULE) for library in _libraries(packed))
    seen += (Sighting(name, kind) for name, kind in named if name != "core" and not in_core(name))

    first = {each.name: each for each in reversed(seen) if _NAME.fullmatch(each.name)}
    return tuple(first[name] for name in sorted(first)[:MAX_SIGHTINGS])


def _own_assets(page: Page) -> list[Asset]:
    """Those on the site's host and on its CDN, which is the host of its aggregates or of core's files."""
    images = (page.asset(tag.attributes().get("src", "")) for tag in page.images)
    hosts = [asset.host for asset in page.assets if _DRUPALS_OWN.search(asset.path)]
    cdn = None if None in hosts or not hosts else hosts[0]
    return [
        asset
        for asset in (*page.assets, *filter(None, images))
        if (asset.host == cdn if asset.host else asset.path.startswith(page.base or "/"))
    ]


def _in_path(path: str, in_core: Callable[[str], bool]) -> Iterator[Sighting]:
    match = _FOLDER.search(path)
    if not match or match["core"]:
        return
    if match["profile"] and not in_core(match["profile"]):
        yield Sighting(match["profile"], ProjectType.PROFILE)
    if match["group"] or not in_core(match["name"]):
        contributed = match["group"] in ("contrib", "contributed", "composer")
        yield Sighting(match["name"], _TYPES[match["type"]], contributed)


def _libraries(packed: str) -> list[str]:
    """From a list such as "core/drupal,webform/form", which Drupal compresses from 10.1 on."""
    if "/" not in packed:
        try:
            data = base64.urlsafe_b64decode(packed + "==")
            packed = zlib.decompressobj().decompress(data, _MAX_INFLATED).decode(errors="replace")
        except (binascii.Error, ValueError, zlib.error):
            return []
    return [library for library in packed.split(",") if "/" in library]
