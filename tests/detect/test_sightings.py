"""The modules and themes that a page names."""

import base64
import json
import zlib

import pytest

from dropqueue.drupal.detect.sightings import MAX_SIGHTINGS
from tests.detect.replies import with_html


@pytest.fixture
def named(scan, drupal):
    """What a site with this markup on its front page is seen to have, as name: (type, contributed)."""

    def run(html, version="10.6.14"):
        front = with_html(drupal(version)("/"), html)
        row = scan(drupal(version, {"/": front}))
        assert row["paths"] == scan(drupal(version))["paths"]
        return {each.name: (each.type, each.contributed) for each in row["finding"].sightings}

    return run


def packed(text):
    return base64.urlsafe_b64encode(zlib.compress(text.encode())).decode().rstrip("=")


def aggregate(include):
    return f'<link rel=stylesheet href="/sites/default/files/css/css_{"b" * 43}.css?delta=1&amp;{include}">'


def test_paths_give_names_and_say_which_are_contributed(named):
    html = """<script src="/modules/contrib/webform/modules/webform_ui/a.js?v=6.2.0"></script>
        <link rel=stylesheet href="/modules/custom/town/a.css"><img src="/themes/Town_theme/logo.svg">
        <style>@import url("/sites/all/modules/composer/token/a.css");</style>
        <script src="/profiles/contrib/thunder/modules/paragraphs/a.js"></script>
        <script src="/core/modules/views/a.js"></script>"""
    assert named(html) == {
        "Town_theme": ("theme", False),
        "paragraphs": ("module", False),
        "thunder": ("profile", False),
        "token": ("module", True),
        "town": ("module", False),
        "webform": ("module", True),
    }


def test_an_aggregates_address_gives_the_theme_and_the_libraries_of_others_than_core(named):
    include = packed("core/drupal,node/form,town/global,klaro/klaro")
    assert named(aggregate(f"theme=town&amp;include={include}")) == {
        "klaro": ("module", False),
        "town": ("theme", False),
    }


def test_a_module_that_left_core_is_cores_own_only_in_the_releases_that_have_it(named):
    html = aggregate(f"include={packed('poll/a')}")
    assert named(html) == {"poll": ("module", False)}
    assert named('<script src="/modules/poll/a.js"></script>', "7.56") == {}


@pytest.mark.parametrize(
    "state",
    [
        {"libraries": "core/once,colorbox/init", "theme": "town"},
        {"libraries": packed("colorbox/init"), "theme": "town"},
        {"theme": "town", "js": {"modules/node/node.js": 1, "sites/all/modules/colorbox/a.js": 1}},
    ],
)
def test_the_page_state_gives_names_though_assets_are_aggregated(named, state):
    settings = json.dumps({"ajaxPageState": state}).replace("/", "\\/")
    html = f'<script data-drupal-selector="drupal-settings-json">{settings}</script>'
    assert named(html, "8.9.20") == {"colorbox": ("module", False), "town": ("theme", False)}


def test_quotations_links_and_another_sites_assets_give_no_names(named):
    html = """<a href="/modules/contrib/one/a.js">a</a><code><script src="/modules/contrib/two/a.js"></code>
        <script src="https://other.invalid/modules/contrib/three/a.js"></script>"""
    assert named(html) == {}


@pytest.mark.parametrize(
    "include", ["%FF%00", "eJx", "a" * 1001, packed("<b>/a,=cmd|/b"), packed("a" * 2_000_000)]
)
def test_a_damaged_or_inflated_list_gives_no_names(named, include):
    assert named(aggregate(f"include={include}")) == {}


def test_the_number_of_names_is_bounded(named):
    include = packed(",".join(f"m{number}/a" for number in range(900)))
    assert len(named(aggregate(f"include={include}"))) == MAX_SIGHTINGS
