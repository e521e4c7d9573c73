"""Which installation is a finding about? Aliases share one, and no site hides behind another."""

import socket
from dataclasses import replace

import pytest

from demo.server import Response, Server
from dropqueue.drupal.detect.probe import probe
from tests.detect.replies import BY_DRUPAL, EXPIRES, PASSWORD_FORM, over, page, redirect, with_scripts

NOTHING = {}.get


@pytest.fixture
def web(monkeypatch, table):
    """Serves sites by host name, and probes one address. In redirects, PORT stands for the server's."""
    sites, port = {}, None

    def getaddrinfo(host, *args, **kwargs):
        if host.decode() not in sites:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", ("127.0.0.1", 0))]

    def answer(request):
        reply = sites[request.headers["host"].partition(":")[0]](request.path) or Response(404)
        return replace(reply, headers={k: v.replace("PORT", port) for k, v in reply.headers.items()})

    def run(hosts, address):
        sites.update(hosts)
        host, _, path = address.partition("/")
        finding = probe(f"http://{host}:{port}/{path}", fingerprints=table)
        place = finding.installation and finding.installation.replace(f":{port}", "").removeprefix("http://")
        run.finding = finding
        return (place, *finding.releases) if place else finding.outcome

    with Server(answer) as server:
        port = str(server.port)
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        yield run


def files_only(site, otherwise, changed=None):
    """The web server hands out the files that exist, and everything else gets `otherwise`."""

    def answer(path):
        reply = site(path)
        if reply.status != 200 or not path.endswith((".js", ".css", ".txt")):
            return otherwise(path)
        return replace(reply, headers={"Last-Modified": changed} if changed else {})

    return answer


def to(host, status=301, headers=None):
    return lambda path: redirect(f"http://{host}:PORT{path}", status, headers)


@pytest.mark.parametrize("name", ["old.test", "www.new.test"])
@pytest.mark.parametrize("way", [to("new.test"), to("new.test", 302), lambda path: to("new.test")("/")])
def test_a_name_that_only_redirects_is_an_alias(web, drupal, name, way):
    assert web({name: way, "new.test": drupal("7.56")}, name) == ("new.test/", "7.56")
    assert web.finding.redirected_to == ("new.test" if name == "old.test" else None)


@pytest.mark.parametrize("name", ["old.test", "www.new.test"])
@pytest.mark.parametrize("version", ["7.56", "9.5.11", "10.6.13"])
@pytest.mark.parametrize("headers", [None, EXPIRES])
def test_an_old_drupal_that_passes_all_but_its_files_on_is_its_own_site(web, drupal, name, version, headers):
    # The times are equal, as in images that are built reproducibly.
    new = files_only(drupal("10.6.14"), drupal("10.6.14"), "1970")
    old = files_only(drupal(version), to("new.test", headers=headers), "1970")
    assert web({name: old, "new.test": new}, name) == (f"{name}/", version)
    assert web.finding.redirected_to is None


@pytest.mark.parametrize(
    ("name", "status", "changed", "place"),
    [
        ("old.test", 301, "Monday", "new.test/"),
        ("old.test", 301, "Sunday", "old.test/"),
        ("old.test", 301, None, "old.test/"),
        ("old.test", 302, "Monday", "old.test/"),
        ("www.new.test", 302, None, "new.test/"),
    ],
)
def test_a_drupal_that_redirects_to_its_own_main_name_is_one_site(web, drupal, name, status, changed, place):
    site = drupal("10.6.14", {"/": with_scripts(drupal("10.6.14")("/"), "/modules/contrib/klaro/a.js")})
    alias = files_only(site, to("new.test", status, BY_DRUPAL), changed)
    assert web({name: alias, "new.test": files_only(site, site, "Monday")}, name) == (place, "10.6.14")
    assert bool(web.finding.sightings) == (place == "new.test/")


@pytest.mark.parametrize("target", ["/", "/user/login"])
def test_a_drupal_is_not_merged_with_a_sign_on_drupal_that_runs_the_same_code(web, drupal, target):
    site = drupal("10.6.14", {"/": redirect("/user/login")})
    client = files_only(site, lambda path: to("id.test")(target), "Monday")
    hosts = {"a.test": client, "id.test": files_only(site, site, "Monday")}
    assert web(hosts, "a.test") == ("a.test/", "10.6.14")


def test_a_drupal_7_whose_missing_files_lead_to_a_sign_on_service_is_named(web, drupal):
    site = files_only(drupal("7.56"), lambda path: to("id.test", 302)(f"/cas/login?service={path}"))
    assert web({"a.test": site, "id.test": lambda path: PASSWORD_FORM}, "a.test") == ("a.test/", "7.56")


@pytest.mark.parametrize("target", ["/", "/start?back=https%3A%2F%2Fa.test%2F", "/?client_id=a"])
def test_a_site_is_not_taken_for_the_drupal_at_which_its_visitors_log_in(web, drupal, target):
    service = drupal("10.6.14", {"/": redirect("/user/login"), "/start": drupal("10.6.14")("/")})
    hosts = {"a.test": lambda path: to("id.test", 302)(target), "id.test": service}
    assert web(hosts, "a.test") == "blocked"


def test_a_permanent_redirect_to_a_login_is_an_alias_only_of_a_drupal(web, drupal):
    hosts = {"a.test": lambda path: to("b.test")("/"), "b.test": {"/": PASSWORD_FORM}.get}
    assert web(hosts, "a.test") == "blocked"
    assert web({"b.test": drupal("7.56", {"/": redirect("/user/login")})}, "a.test") == ("b.test/", "7.56")


def test_a_sign_on_service_that_cannot_be_reached_still_hides_the_site(web):
    assert web({"a.test": lambda path: to("gone.test", 302)("/oauth2/authorize")}, "a.test") == "blocked"
    assert "gone.test" in web.finding.error


def test_a_drupals_own_login_page_under_www_is_no_sign_on_service(web, drupal):
    hosts = {"a.test": lambda path: to("www.a.test", 302)("/user/login"), "www.a.test": drupal("7.56")}
    assert web(hosts, "a.test") == ("www.a.test/", "7.56")


@pytest.mark.parametrize("listed", ["/a", "/a/", "/dept/a", "/a/user/login", "/a/node/5"])
@pytest.mark.parametrize("away", [to("id.test", 302)("/sso"), redirect("/new/"), Response(401)])
def test_a_drupal_in_a_folder_is_not_taken_for_the_one_above_or_beside_it(web, drupal, listed, away):
    base = listed[: listed.index("/a") + 2] + "/"
    others = over(drupal("10.6.14", base="/new/"), drupal("9.5.11"))
    site = over(drupal("7.56", {listed: away}, base=base), others)
    hosts = {"a.test": site, "id.test": lambda path: PASSWORD_FORM}
    assert web(hosts, f"a.test{listed}") == (f"a.test{base}", "7.56")


@pytest.mark.parametrize("listed", ["/a", "/a/"])
@pytest.mark.parametrize(
    "lock", [Response(401), to("id.test", 302)("/sso"), redirect("/sso/user/login"), redirect("/gate/login")]
)
def test_a_locked_folder_is_not_taken_for_a_drupal_on_the_same_host(web, drupal, listed, lock):
    others = over(drupal("10.6.14", base="/sso/"), drupal("9.5.11", {"/gate/login": PASSWORD_FORM}))
    hosts = {"a.test": lambda path: lock if path.startswith("/a") else others(path), "id.test": NOTHING}
    assert web(hosts, f"a.test{listed}") == "blocked"


def test_a_drupal_that_shows_no_files_is_not_taken_for_the_sign_on_drupal_beside_it(web, drupal):
    site = drupal("9.5.11", {"/a/": redirect("/sso/user/login", headers=BY_DRUPAL)}, base="/sso/")
    assert web({"a.test": site}, "a.test/a/") == ("a.test/a/", "10.6.13..10.6.15")


def test_a_drupal_whose_www_name_runs_other_software_is_answered_for_itself(web, drupal):
    hosts = {"a.test": files_only(drupal("7.56"), to("www.a.test")), "www.a.test": {"/": page("Hello")}.get}
    assert web(hosts, "a.test") == ("a.test/", "7.56")


def test_a_deep_link_finds_a_drupal_that_locks_all_but_its_files(web, drupal):
    site = files_only(drupal("7.56"), lambda path: Response(401))
    assert web({"a.test": site}, "a.test/about") == ("a.test/", "7.56")


def test_a_folder_that_only_redirects_is_an_alias_of_its_target(web, drupal):
    site = over(drupal("10.6.14", {"/old/": redirect("/new/", 301)}, base="/new/"), drupal("9.5.11"))
    assert web({"a.test": site}, "a.test/old/") == ("a.test/new/", "10.6.14")


def test_a_deep_link_that_leads_to_a_login_form_of_other_software_finds_its_drupal(web, drupal):
    site = drupal("7.56", {"/news/item": redirect("/gate/login"), "/gate/login": PASSWORD_FORM})
    assert web({"a.test": site}, "a.test/news/item") == ("a.test/", "7.56")


def test_files_left_behind_under_a_name_that_wordpress_redirects_are_not_a_drupal(web, drupal):
    bare = files_only(drupal("7.56"), to("www.a.test", headers={"X-Redirect-By": "WordPress"}))
    www = files_only(drupal("7.56"), {"/": page('<meta name=generator content="WordPress 6.8">')}.get)
    assert web({"a.test": bare, "www.a.test": www}, "a.test") == "not-drupal"


def test_names_that_redirect_to_each_other_end(web, drupal):
    site = drupal("7.56")
    assert web({"a.test": to("b.test"), "b.test": to("a.test")}, "a.test") == "unreachable"
    hosts = {"a.test": files_only(site, to("www.a.test")), "www.a.test": files_only(site, to("a.test"))}
    assert web(hosts, "a.test")[1:] == ("7.56",)
    assert web({"a.test": to("b.test"), "b.test": lambda path: page("Hello")}, "a.test") == "not-drupal"
