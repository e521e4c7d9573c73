"""Reads composer.lock, and vendor/composer/installed.json, which has the same entries."""

import re
from typing import Any

import msgspec

from dropqueue.drupal.finding import ProjectType
from dropqueue.drupal.inventory.model import NAME, Contents, Package, Provenance, version_in

# Other types are left out: a metapackage stands for a submodule, and recipes and plugins are no projects.
_TYPES = {f"drupal-{custom}{kind}": kind for kind in ProjectType for custom in ("", "custom-")}
_CORE_PACKAGES = re.compile(r"drupal/(?:drupal|core(?:-.+)?)")
_LEGACY_FORM = re.compile(r"\A\d+\.x-(\d+\.\d+)")


class _LockedPackage(msgspec.Struct):
    name: str
    version: str = ""
    type: str = ""
    repository: str = msgspec.field(name="notification-url", default="")
    extra: Any = None

    def __post_init__(self) -> None:
        # Composer always writes the type, but a list made by other means must not lose its modules.
        if not self.type and self.name.startswith("drupal/") and not _CORE_PACKAGES.fullmatch(self.name):
            self.type = "drupal-module"


class Lock(msgspec.Struct, rename="kebab"):
    """The parts of a lock file that matter here. Any other JSON object decodes with `packages` as None."""

    packages: list[_LockedPackage] | None = None
    packages_dev: list[_LockedPackage] | None = None


def read_lock(lock: Lock) -> Contents:
    groups = ((False, lock.packages or []), (True, lock.packages_dev or []))
    versions = {entry.name: entry.version for _, entries in groups for entry in entries}
    core = version_in(versions.get("drupal/core") or versions.get("drupal/drupal"))
    seven = core is not None and core.startswith("7.")
    if core and seven:
        core = ".".join(core.split(".")[:2])  # Composer writes 7.98 as 7.98.0
    return core, [
        _package(entry, dev=dev, seven=seven)
        for dev, entries in groups
        for entry in entries
        if entry.type in _TYPES and NAME.fullmatch(entry.name)
    ]


def _package(entry: _LockedPackage, *, dev: bool, seven: bool) -> Package:
    name, version = entry.name.lower().removeprefix("drupal/"), _version(entry)
    if "/" in name or "custom" in entry.type:
        provenance = Provenance.OTHER
    elif seven or "/7/" in f"{entry.repository}/" or (version or "").startswith("7.x-"):
        provenance = Provenance.DRUPAL_ORG_7
    else:
        provenance = Provenance.DRUPAL_ORG
    return Package(name, _TYPES[entry.type], version, provenance, dev)


def in_composers_form(version: str | None) -> str:
    """For comparing: "8.x-1.5-RC1" becomes "1.5.0-rc1"."""
    return _LEGACY_FORM.sub(r"\1.0", version or "").lower()


def _version(entry: _LockedPackage) -> str | None:
    """drupal.org's name for the locked version. For a branch, it also tells which release came before."""
    locked = version_in(entry.version)
    match entry.extra:
        case {"drupal": {"version": str(named)}} if locked:
            if "dev" in locked or in_composers_form(named) == in_composers_form(locked):
                return version_in(named) or locked
    return locked
