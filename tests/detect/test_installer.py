"""A visit to install.php can harm an installed 8.0.0 to 8.8.0."""

import pytest

from demo.server import Response
from tests.detect.replies import asked_for_installer

TO_INSTALLER = {"Location": "/core/install.php"}
# As Drupal sends it when it has no database.
NOT_INSTALLED = Response(302, b"Redirecting to the installer", {**TO_INSTALLER, "Cache-Control": "no-cache"})


@pytest.mark.parametrize("version", ["8.1.4", "8.7.10", "8.8.0"])
@pytest.mark.parametrize("generator", [True, False])
@pytest.mark.parametrize(
    "denied", [(), (".txt",), ("authorize.php",), (".txt", "authorize.php", ".js", ".css")]
)
def test_an_early_drupal_8_is_never_asked_for_it(scan, drupal, version, generator, denied):
    site = drupal(version, {"/": drupal(version, hardened=not generator)("/")})
    row = scan(lambda path: Response(403) if path.endswith(denied) else site(path))
    assert version in row["candidates"]
    assert not asked_for_installer(row)


@pytest.mark.parametrize("patched", ["/core/misc/drupal.js", "/core/misc/ajax.js", "/core/misc/form.js"])
def test_one_file_from_a_later_release_does_not_clear_it(scan, drupal, patched):
    row = scan(drupal("8.7.10", {patched: drupal("9.5.11")(patched)}, hardened=True))
    assert not asked_for_installer(row)


@pytest.mark.parametrize(
    "start", ["/core/install.php", "/install.php", "/core/INSTALL.PHP?a=1", "/core/%69nstall.php/x"]
)
def test_a_listed_installer_stands_for_its_site(scan, drupal, start):
    row = scan(drupal("8.7.10"), start)
    assert (row["version"], row["paths"][0]) == ("8.7.10", "/")
    assert not asked_for_installer(row)


@pytest.mark.parametrize(
    "front",
    [
        NOT_INSTALLED,
        Response(301, headers=TO_INSTALLER),
        Response(302, headers={"Location": "/install.php"}),
        Response(200, b'<meta http-equiv=refresh content="0;url=/core/install.php">'),
    ],
)
def test_an_installed_site_that_points_to_it_is_named_without_it(scan, drupal, front):
    row = scan(drupal("8.7.10", {"/": front}))
    assert row["version"] == "8.7.10"
    assert not asked_for_installer(row)


def test_a_redirect_that_is_not_drupals_own_is_not_followed_on_a_site_with_drupal_8s_files(scan, drupal):
    row = scan(drupal("8.7.10", {"/": Response(302, headers=TO_INSTALLER)}, hardened=True))
    assert row["version"] == "8.7.10"
    assert not asked_for_installer(row)


def test_neither_a_file_nor_the_base_path_can_lead_to_it(scan, drupal):
    front = drupal("8.7.10")("/")
    front.body += b'<script data-drupal-selector="drupal-settings-json">{"baseUrl":"/core/install.php/a/"}'
    row = scan(lambda path: front if path == "/" else Response(302, headers=TO_INSTALLER))
    assert row["major"] == 8
    assert not asked_for_installer(row)


@pytest.mark.parametrize("version", ["8.7.10", "11.4.5"])
@pytest.mark.parametrize("serves_files", [True, False])
def test_a_site_that_was_never_installed_gives_its_version_and_says_so(scan, drupal, version, serves_files):
    installer = drupal(version)("/core/install.php")
    installer.body = installer.body.replace(b"Drupal already installed", b"Choose language")
    replies = {"/": NOT_INSTALLED, "/core/authorize.php": NOT_INSTALLED, "/core/install.php": installer}
    row = scan(drupal(version, replies) if serves_files else replies)
    assert row["version"] == version
    assert "never installed" in row["said"]


def test_a_drupal_7_that_was_never_installed_gives_its_version(scan, drupal):
    replies = {"/": Response(302, headers={"Location": "/install.php"}), "/install.php": drupal("7.56")("/")}
    row = scan(drupal("7.56", replies))
    assert row["version"] == "7.56"
    assert "never installed" in row["said"]


def test_other_software_with_an_installer_is_not_drupal(scan):
    replies = {
        "/": Response(302, headers={"Location": "/a/install.php"}),
        "/a/install.php": Response(200, b"Hi"),
    }
    assert scan(replies)["outcome"] == "not-drupal"
