"""The places where a site states its version: its change log, and the scripts of its maintenance pages."""

import re
from typing import NamedTuple

from dropqueue.drupal.detect.signs import Page, read_page
from dropqueue.drupal.detect.site import Site, is_file, is_from_cache

INSTALLER = "core/install.php"
AUTHORIZER = "core/authorize.php"
CORE_CHANGELOG = "core/CHANGELOG.txt"
# A visit to install.php can corrupt the caches of 8.0.0 to 8.7.10 and of 8.8.0 (SA-CORE-2019-009).
INSTALLER_HARMS = ("8", "8.8.1")

# Unreleased entries have x for a digit in the version or the date.
_ENTRY = re.compile(rb"^Drupal (\d\.\d{1,3}),? \d{4}-\d\d-\d\d", re.MULTILINE)
_CHANGELOG_HEAD = 16 * 1024
# Real releases that were tagged with the wrong version in them, by what they state.
_MISLABELLED = {"7.5": "7.6", "8.1.4-dev": "8.1.4", "9.1.1-dev": "9.1.1"}
_LAST_DRUPAL_7 = "7.103"


class Statement(NamedTuple):
    version: str
    source: str
    from_cache: bool = False

    def __str__(self) -> str:
        return f"{self.source} says {self.version}"

    @property
    def releases(self) -> tuple[str, ...]:
        """Those that would say so."""
        other = _MISLABELLED.get(self.version)
        return (self.version, other) if other else (self.version,)


def on_page(page: Page, where: str) -> list[Statement]:
    return [Statement(version, f"?v= on {script} in {where}") for version, script in page.versions.items()]


def on_maintenance_page(site: Site, path: str) -> list[Statement]:
    """Drupal 8 and later never aggregate the scripts of install.php and authorize.php."""
    reply = site.once(path)
    return on_page(read_page(reply), path) if reply and b"?v=" in reply.body else []


def in_changelog(site: Site, path: str = "CHANGELOG.txt") -> Statement | None:
    """Of Drupal 7 and earlier."""
    reply = site.get(path)
    entry = _ENTRY.search(reply.body, 0, _CHANGELOG_HEAD) if reply and is_file(reply) else None
    if not reply or not entry:
        return None
    statement = Statement(entry[1].decode(), path, is_from_cache(reply))
    # Extended-support builds open an entry above the last release and list their own in another file.
    extended = statement.version == _LAST_DRUPAL_7 and b"Drupal 7." in reply.body[: entry.start()]
    if extended and path == "CHANGELOG.txt":
        return in_changelog(site, "D7ES_CHANGELOG.txt") or statement
    return statement


def changelog_clears_installer(site: Site) -> bool:
    """Whether core's change log has the wording that came with 8.9.0."""
    reply = site.once(CORE_CHANGELOG)
    return bool(reply and is_file(reply) and b"releases of Drupal are released" in reply.body[:200])
