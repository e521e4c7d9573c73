"""Lists of made-up sites, with owners and lock files: a short one for the demo, and an estate of 600."""

import csv
import json
import random
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple


class DemoSite(NamedTuple):
    """A row of the list. A site with `modules` gets a lock file that names them."""

    path: str
    owner: str
    modules: dict[str, str] | None = None


# For each module, a release that has an advisory and one that has none in the bundled data.
_MODULES = {
    "webform": ("6.0.4", "6.3.1"),
    "admin_toolbar": ("3.0.1", "3.6.2"),
    "eu_cookie_compliance": ("1.24.0", "1.28.0"),
    "google_tag": ("2.0.7", "2.0.9"),
    "token": ("1.15.0", "1.15.0"),
    "pathauto": ("1.13.0", "1.13.0"),
}

DEMO = (
    DemoSite("drupal-7.56", "Archive"),
    DemoSite("drupal-8.9.20", "Archive"),
    DemoSite("drupal-10.6.15", "Library"),
    DemoSite("drupal-11.4.5", "Library"),
    DemoSite("site-2/drupal-11.4.5", "Museum", {"webform": _MODULES["webform"][0], "token": "1.15.0"}),
    DemoSite("slow/drupal-10.2.6", "Museum"),
    DemoSite("wordpress", "Museum"),
    DemoSite("dead", "Library"),
)

_FIELDS = ("Biology", "Chemistry", "Economics", "History", "Law", "Medicine", "Music", "Physics")
_UNITS = ("Department", "Institute", "Library", "Outreach", "School")
_KINDS = {
    **{
        "drupal-11.4.5": 46,
        "drupal-11.4.3": 9,
        "drupal-11.3.16": 8,
        "drupal-10.6.15": 14,
        "drupal-10.2.6": 4,
    },
    **{"drupal-9.5.11": 3, "drupal-7.103": 4, "drupal-7.56": 1, "wordpress": 8, "403": 1, "dead": 2},
}


def estate(size: int = 600) -> Iterator[DemoSite]:
    """Always the same sites, of 40 owners. Half of those on Drupal 9 or later have a lock file."""
    chance = random.Random(size)
    owners = [" ".join(words) for words in product(_FIELDS, _UNITS)]
    for number, kind in enumerate(chance.choices(list(_KINDS), list(_KINDS.values()), k=size)):
        modules = {name: versions[chance.random() > 0.08] for name, versions in _MODULES.items()}
        locked = kind.startswith(("drupal-9", "drupal-1")) and chance.random() < 0.5
        yield DemoSite(f"site-{number}/{kind}", owners[number % len(owners)], modules if locked else None)


def write_list(folder: Path, base_url: str, sites: Iterable[DemoSite]) -> Path:
    """Write sites.csv, and the lock files that it names, into `folder`."""
    (folder / "locks").mkdir(parents=True, exist_ok=True)
    with (folder / "sites.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["URL", "Owner", "E-mail", "Inventory"])
        for number, site in enumerate(sites):
            lock = f"locks/{number}.lock" if site.modules else ""
            if site.modules:
                (folder / lock).write_text(_lock(site.path.rpartition("-")[2], site.modules))
            mailbox = site.owner.lower().replace(" ", "-")
            rows.writerow([f"{base_url}/{site.path}/", site.owner, f"{mailbox}@example.org", lock])
    return folder / "sites.csv"


def _lock(core: str, modules: dict[str, str]) -> str:
    packages = [{"name": "drupal/core", "version": core, "type": "drupal-core"}]
    packages += [
        {"name": f"drupal/{name}", "version": version, "type": "drupal-module"}
        for name, version in modules.items()
    ]
    return json.dumps({"packages": packages}, indent=4)
