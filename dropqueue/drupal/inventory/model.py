"""An inventory as it travels with its job: names, versions, types and dates, and nothing else."""

import datetime
import re
from enum import StrEnum

import msgspec

from dropqueue.drupal.finding import ProjectType

FORMAT = 1

# Nothing else is taken from a file, so a list that names some other file cannot make a report show it.
NAME = re.compile(r"[\w.-]{1,100}(?:/[\w.-]{1,100})?", re.ASCII)
_VERSION = re.compile(r"(?:v?\d|dev-)[\w.+/#-]{0,100}", re.ASCII)


def version_in(value: object) -> str | None:
    """`value` if it has the shape of a version. Info files also hold placeholders such as VERSION."""
    text = str(value).strip()
    return text.removeprefix("v") if _VERSION.fullmatch(text) else None


class Provenance(StrEnum):
    """Where a project's code comes from, which decides the advisories that can speak of it."""

    DRUPAL_ORG = "drupal.org"  # for Drupal 8 and later
    DRUPAL_ORG_7 = "drupal.org/7"  # the same names and numbers stand for other code, so no range applies
    UNKNOWN = "unknown"  # a name with no project or version: custom code, or a git checkout of a project
    OTHER = "other"  # custom code or a fork


class Package(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """One project of an inventory."""

    name: str  # "webform"; with its vendor, as in "acme/webform", where that is not drupal
    type: ProjectType
    # As its source writes it: "8.x-1.5", "2.0.3", "1.0.0-RC1", "8.x-1.0+7-dev", "dev-1.x", "7.x-3.29".
    # drupal.org's form is kept where a lock file has both.
    version: str | None
    provenance: Provenance = Provenance.DRUPAL_ORG
    dev: bool = False  # from packages-dev, so it may not be deployed
    # True for a second copy of a project on disk, and for a name that may be only a submodule's.
    unsure: bool = False


class Inventory(msgspec.Struct, frozen=True, kw_only=True):
    """What a site's owner says that it has. As JSON, it is the attachment of the site's job."""

    format: int = FORMAT
    date: datetime.date  # when its file was last written
    core: str | None  # None where it does not say, as in a Drupal 7 lock file
    packages: tuple[Package, ...]


# What a reader finds: core's version, and the projects.
Contents = tuple[str | None, list[Package]]
