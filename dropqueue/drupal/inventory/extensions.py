"""Groups modules, themes and profiles, as Drush and info files list them, into their projects."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from dropqueue.drupal.finding import ProjectType
from dropqueue.drupal.inventory.model import NAME, Package, Provenance


class Extension(NamedTuple):
    """One module, theme or profile outside core. A project holds one or more of them."""

    name: str
    type: ProjectType
    version: str | None
    project: str  # empty for custom code and git checkouts, which drupal.org has not packaged
    folder: PurePosixPath


def projects_of(extensions: Iterable[Extension], *, seven: bool) -> list[Package]:
    """`seven` says that the site runs Drupal 7 or older."""
    extensions = [one for one in extensions if NAME.fullmatch(one.project or one.name)]
    # A profile's folder holds whole projects, so only modules and themes count as parents.
    parents = {one.folder for one in extensions if one.type != ProjectType.PROFILE and one.folder.name}
    groups = defaultdict(list)
    for one in extensions:
        if one.project or parents.isdisjoint(one.folder.parents):
            groups[one.project or one.name].append(one)

    packages = []
    for name, members in groups.items():
        # The main extension has the project's name and sits in a folder of that name. A backup does not.
        main = min(members, key=lambda one: (one.name != name, one.folder.name != name, one.folder.parts))
        provenance = Provenance.OTHER
        if main.project or main.folder.parent.name == "contrib":
            old = seven or (main.version or "").startswith("7.x-")
            provenance = Provenance.DRUPAL_ORG_7 if old else Provenance.DRUPAL_ORG
        elif not (seven or main.version or "custom" in main.folder.parts):
            provenance = Provenance.UNKNOWN
        version = main.version if main.project or provenance == Provenance.OTHER else None
        packages.append(Package(name, main.type, version, provenance))
        # Drupal may load either copy, so the other versions can give possible advisories.
        others = {one.version for one in members if one.project and one.version} - {version}
        packages += [Package(name, main.type, other, provenance, unsure=True) for other in sorted(others)]
    return packages
