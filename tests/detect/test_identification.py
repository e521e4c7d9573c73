"""Is it Drupal, and where?"""

import asyncio

import pytest

from demo.server import Response, Server
from dropqueue.drupal.detect.probe import probe
from dropqueue.drupal.detect.refusals import MAX_RETRY_AFTER
from tests.detect.replies import EXPIRES, GENERATOR, page, redirect

SCRIPTS = ["/core/misc/drupal.js", "/misc/drupal.js"]
SETTINGS = 'jQuery.extend(Drupal.settings, {"basePath":"\\/"});'
AGGREGATE = f"/sites/default/files/css/css_{'a' * 43}.css"


@pytest.mark.parametrize(
    ("reply", "major"),
    [
        (page(GENERATOR), 10),
        (page("<META CONTENT='Drupal 11 (Thunder | https://example.invalid)' NAME=generator>"), 11),
        (page('<meta name="generator" content="Drupal 8.2">' + GENERATOR), 10),
        (page('<meta name="generator" content="Drupal">'), None),
        (page("", headers={"X-Generator": "Drupal 7 (http://drupal.org)"}), 7),
        (page("", headers={"X-Drupal-Cache": "HIT"}), None),
        (page(f"<script>{SETTINGS}</script>"), 7),
        (page('<form data-drupal-selector="search">'), None),
        (page(f'<link rel=stylesheet href="{AGGREGATE}"><body class="front not-logged-in">'), None),
        (page(f'<link rel=stylesheet href="{AGGREGATE}">', headers=EXPIRES), None),
        (
            Response(
                200, b"<title>\xe4\xff</title>" + GENERATOR.encode(), {"Content-Type": "text/html;charset=x"}
            ),
            10,
        ),
        (page(GENERATOR, 403), 10),
        (page(GENERATOR, 404), 10),
        (page(GENERATOR, 500), 10),
    ],
)
def test_drupal_is_known_by_any_of_its_signs(scan, reply, major):
    row = scan({"/": reply})
    assert (row["outcome"], row["major"], row["version"]) == ("drupal", major, None)


@pytest.mark.parametrize(
    "html",
    [
        "<h1>We build Drupal 10 sites</h1>",
        "<p>" + GENERATOR.replace("<", "&lt;") + ' &lt;form data-drupal-selector="x"&gt;</p>',
        f"<pre>{GENERATOR}<script>{SETTINGS}</script></pre>",
        f"<code>{GENERATOR}</code><textarea>{GENERATOR}</textarea><!-- {GENERATOR} -->",
        f"<p>{SETTINGS}</p>",
        f"<input value='<b>x</b>{GENERATOR}'>",
        f"<script>document.title = '{GENERATOR}'</script>",
        f'<script type="application/ld+json">{{"text": "{SETTINGS}"}}</script>',
        '<div title="data-drupal-selector">',
        '<meta name="description" content="Drupal 10 (https://www.drupal.org)">',
        '<a href="/core/misc/drupal.js?v=10.1.4">x</a><img src="//other.invalid/sites/default/files/a.png">',
        '<link rel=icon href="https://other.invalid/sites/default/files/favicon.ico">',
    ],
)
def test_a_page_that_only_mentions_drupal_is_not_drupal(scan, html):
    row = scan(lambda path: page(html))
    assert (row["outcome"], row["paths"]) == ("not-drupal", ["/", *SCRIPTS])


@pytest.mark.parametrize(
    "reply",
    [
        page("", headers=EXPIRES),
        page('<a data-drupal-link-system-path="node/1">pasted text</a>'),
        page('<link rel=icon href="/sites/default/files/favicon.ico">'),
        page(
            f'<link rel=stylesheet href="//other.invalid{AGGREGATE}">'
            '<script src="//other.invalid/core/misc/drupal.js?v=10.1.4"></script>'
        ),
    ],
)
def test_one_weak_sign_is_settled_by_asking_for_drupal_js(scan, drupal, reply):
    assert scan(lambda path: reply)["outcome"] == "not-drupal"
    assert scan(drupal("7.56", {"/": reply}))["version"] == "7.56"


def test_a_site_that_redirects_every_path_to_one_page_is_judged_by_that_page(scan):
    assert scan(lambda path: page("Hello") if path == "/a" else redirect("/a"))["outcome"] == "not-drupal"
    row = scan(lambda path: page(GENERATOR) if path == "/a" else redirect("/a"))
    assert (row["major"], row["version"], row["paths"].count("/a")) == (10, None, 1)


def test_a_drupal_page_at_every_path_gives_the_major_only(scan):
    row = scan(lambda path: page(GENERATOR))
    assert row["candidates"] == ["10.6.13", "10.6.14", "10.6.15"]
    assert "matches" not in row["said"]


@pytest.mark.parametrize(
    "sign",
    [
        page('<meta name="Generator" content="Backdrop CMS 1 (https://backdropcms.org)">'),
        page('<script>window.Backdrop = {settings: {"basePath":"\\/"}};</script>'),
        page('<script src="/core/misc/backdrop.js?v=1.28.0"></script>'),
        page("", headers={"X-Backdrop-Cache": "HIT"}),
    ],
)
def test_backdrop_is_named_and_is_not_drupal(scan, sign):
    inherited = f'<script src="/core/misc/ajax.js"></script><link rel=stylesheet href="{AGGREGATE}">'
    row = scan({"/": Response(200, sign.body + inherited.encode(), sign.headers)})
    assert (row["outcome"], row["paths"]) == ("not-drupal", ["/"])
    assert "Backdrop" in row["said"]


@pytest.mark.parametrize("version", ["7.56", "8.9.20", "10.6.14"])
@pytest.mark.parametrize(
    ("base", "start"),
    [("/site/", "/site/"), ("/", "/de/"), ("/", "/user/login"), ("/a/b/", "/a/b/de/news/2020/item?page=2")],
)
def test_the_base_path_is_found_from_any_page(scan, drupal, version, base, start):
    front = drupal(version, base=base)(base)
    row = scan(drupal(version, {start.partition("?")[0]: front}, base=base), start)
    assert row["version"] == version
    assert len(row["paths"]) <= 4


@pytest.mark.parametrize(("base", "start"), [("/site/", "/site/de/news"), ("/", "/de/news")])
def test_the_base_path_is_looked_for_when_the_page_names_no_file(scan, drupal, base, start):
    assert scan(drupal("10.6.14", {start: page(GENERATOR)}, base=base), start)["version"] == "10.6.14"


def test_files_are_asked_of_the_site_itself_when_a_cdn_serves_its_assets(scan, drupal):
    with Server(lambda request: Response(404)) as cdn:
        front = page(f'<link rel=stylesheet href="{cdn.url}/cdn/1{AGGREGATE}">', headers=EXPIRES)
        row = scan(drupal("10.6.14", {"/": front}, hardened=True))
    assert (row["version"], cdn.requests) == ("10.6.14", [])


def test_maintenance_mode_gives_the_version_and_says_so(scan, drupal):
    front = page(GENERATOR + '<body class="maintenance-page">', 503, {"Retry-After": "3600"})
    row = scan(drupal("10.6.14", {"/": front}))
    assert (row["version"], row["finding"].retry_after) == ("10.6.14", None)
    assert "maintenance mode" in row["said"]


def test_redirects_and_a_meta_refresh_end_in_one_row_with_the_final_url(scan, drupal):
    refresh = page("""<meta http-equiv="Refresh" content="0; URL='../site/?a=1&amp;copy=2'">""")
    hops = {"/": redirect("/one", 301), "/one": redirect("/two/"), "/two/": refresh}
    row = scan(drupal("10.6.14", hops, base="/site/"))
    assert (row["version"], row["redirected_to"]) == ("10.6.14", None)
    assert row["url"].endswith("/site/?a=1&copy=2")


@pytest.mark.parametrize(
    ("html", "requests"),
    [
        ('<noscript><meta http-equiv=refresh content="0;url=/nojs"></noscript>', 1),
        ('<meta http-equiv=refresh content="900;url=/logout">', 1),
        ('<meta http-equiv=refresh content="0;url=javascript:go()">', 1),
        ('<meta http-equiv=refresh content="0;url=/">', 1),
        ('<meta http-equiv=refresh content="0;url=deeper/">', 4),
    ],
)
def test_a_refresh_that_leads_nowhere_is_not_followed_for_long(scan, html, requests):
    row = scan(lambda path: page(html))
    assert (row["outcome"], sum(not path.endswith(".js") for path in row["paths"])) == (
        "not-drupal",
        requests,
    )


def test_an_answer_from_another_host_is_marked_as_that_hosts(scan, drupal):
    site = drupal("10.6.14")
    with Server(lambda request: site(request.path)) as other:
        row = scan({"/": redirect(f"http://localhost:{other.port}/")})
    assert (row["version"], row["redirected_to"], row["paths"]) == ("10.6.14", "localhost", ["/", *SCRIPTS])
    assert row["evidence"][0].startswith("127.0.0.1 redirects to localhost")


@pytest.mark.parametrize(
    ("reply", "outcome", "wait"),
    [
        (page("", 401), "blocked", None),
        (page("", 403), "blocked", None),
        (page("", 429), "blocked", 0),
        (page(GENERATOR, 429, {"Retry-After": "7"}), "blocked", 7),
        (page("", 429, {"Retry-After": "86400"}), "blocked", MAX_RETRY_AFTER),
        (
            page("", 429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
            "blocked",
            MAX_RETRY_AFTER,
        ),
        (page("", 429, {"Retry-After": "-5"}), "blocked", 0),
        (page("", 429, {"Retry-After": "nan"}), "blocked", 0),
        (page("<title>Just a moment...</title>", 503), "blocked", None),
        (page("<title>Making sure you&#39;re not a bot!</title>"), "blocked", None),
        (page('<script src="/_Incapsula_Resource?a=1"></script>'), "blocked", None),
        (page("", 202, {"x-amzn-waf-action": "challenge"}), "blocked", None),
        (page("Oops", 500), "unreachable", 0),
        (page("Bad gateway", 502), "unreachable", 0),
        (page("", 503, {"Retry-After": "3"}), "unreachable", 3),
        (page("No such page", 404), "not-drupal", None),
    ],
)
def test_a_site_that_hides_or_fails_is_never_called_not_drupal(scan, reply, outcome, wait):
    row = scan({"/": reply})
    assert (row["outcome"], row["finding"].retry_after) == (outcome, wait)
    assert row["paths"] == (["/", *SCRIPTS] if wait is None else ["/"])
    assert bool(row["error"]) == (outcome != "not-drupal")


def cut_short(html, stall=0):
    async def send(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n" + html.encode())
        await writer.drain()
        await asyncio.sleep(stall)

    return send


def test_the_part_of_a_page_that_arrived_still_counts(scan, drupal):
    row = scan(drupal("10.6.14", {"/": cut_short(GENERATOR + "<scr")}))
    assert row["version"] == "10.6.14"
    assert "only part of the page" in row["said"]


@pytest.mark.slow
def test_a_page_that_stalls_until_the_time_limit_still_gives_its_major(scan):
    row = scan({"/": cut_short(GENERATOR, stall=30)}, timeout=1.5)
    assert (row["outcome"], row["major"], row["paths"]) == ("drupal", 10, ["/"])


def test_a_page_cut_before_its_body_proves_nothing(scan):
    row = scan({"/": cut_short("<html><head><title>A")})
    assert (row["outcome"], row["finding"].retry_after) == ("unreachable", 0)
    assert scan({"/": cut_short("<html><body>Plain")})["outcome"] == "not-drupal"


def test_text_that_is_no_address_is_invalid_and_not_retried():
    finding = probe("ftp://127.0.0.1/")
    assert (finding.outcome, finding.retry_after) == ("invalid", None)
    assert "ftp" in finding.error
