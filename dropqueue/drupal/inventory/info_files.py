"""Reads the info files in a site's folder. drupal.org's packaging adds the project and version to each."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from dropqueue.drupal.finding import ProjectType
from dropqueue.drupal.inventory.extensions import Extension, projects_of
from dropqueue.drupal.inventory.model import Contents, version_in
from dropqueue.errors import DropqueueError

MAX_FOLDERS = 100_000
_MAX_FILE_BYTES = 1_000_000

_SEARCHED = ("modules", "themes", "profiles", "sites/*/modules", "sites/*/themes")
# Drupal does not look for extensions in these either.
_SKIPPED = {"tests", "src", "lib", "vendor", "node_modules", "assets", "css", "js", "images", "templates"}
# One pattern serves both YAML and Drupal 7's `key = "value"`.
_KEY = re.compile(r"""^(version|project|type)[ \t]*[:=][ \t]*["']?([^\s"';#]*)""", re.MULTILINE)
_CORE_VERSION = re.compile(
    r"""(?:const VERSION =|define\('VERSION',|^version *[:=]) *["']?(\d[^\s"';]*)""", re.M
)
_CORE_FILES = (
    "core/lib/Drupal.php",
    "includes/bootstrap.inc",
    "core/modules/system/system.info.yml",
    "modules/system/system.info",
)


def read_info_files(folder: Path, known: Collection[str] = ()) -> Contents:
    """Of a folder named in `known`, only the main info file is read, which saves most of the work."""
    root = _web_root(folder)
    stated = (_CORE_VERSION.search(_text(root / name)) for name in _CORE_FILES)
    core = next((version_in(match[1]) for match in stated if match), None)
    extensions, seven = [], False
    for path in _info_files(root, known):
        keys = dict(_KEY.findall(_text(path)))  # the last value of a key wins, as in Drupal
        place = PurePosixPath(path.parent.relative_to(root))
        old_style = path.suffix == ".info"
        in_old_core = old_style and place.parts[0] != "sites" and keys.get("version") == "VERSION"
        # A site ignores the other generation's files, which half-ported projects leave behind.
        ignored = core is not None and old_style != core.startswith(("6.", "7."))
        if keys.get("project") != "drupal" and not in_old_core and not ignored:
            seven |= old_style
            name, version = path.name.partition(".")[0], version_in(keys.get("version"))
            extensions.append(Extension(name, _type(keys, place), version, keys.get("project", ""), place))
    return core, projects_of(extensions, seven=seven and core is not None)


def _web_root(folder: Path) -> Path:
    """The folder itself, or the one inside it that holds Drupal, such as web/ or docroot/."""
    places = [folder, *sorted(child for child in folder.iterdir() if os.access(child, os.X_OK))]
    for marks in (_CORE_FILES, ("modules", "sites")):
        found = [place for place in places if any((place / mark).exists() for mark in marks)]
        if folder not in found and len(set(map(Path.resolve, found))) > 1:
            raise DropqueueError("it holds several sites; name the folder of one")
        if found:
            return found[0]
    return folder


def _info_files(root: Path, known: Collection[str]) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error  # a folder that cannot be read might hold the one vulnerable module

    seen: set[tuple[int, int]] = set()
    for top in (top for pattern in _SEARCHED for top in sorted(root.glob(pattern)) if top.is_dir()):
        for parent, folders, files in os.walk(top, onerror=fail, followlinks=True):
            status = os.stat(parent)  # noqa: PTH116
            if (status.st_dev, status.st_ino) in seen:  # links can form a circle
                folders.clear()
                continue
            seen.add((status.st_dev, status.st_ino))
            if len(seen) > MAX_FOLDERS:
                raise DropqueueError(f"it has more than {MAX_FOLDERS:,} folders of modules and themes")
            infos = sorted(name for name in files if name.endswith((".info", ".info.yml")))
            # Only inside an extension is "js" a folder of scripts. Beside others, it is a project.
            skipped = _SKIPPED if infos else ()
            mains = (Path(parent, name, f"{name}.info.yml") for name in sorted(folders) if name in known)
            yield from filter(Path.exists, mains)
            folders[:] = sorted(
                name for name in folders if not (name[0] == "." or name in skipped or name in known)
            )
            yield from (Path(parent, name) for name in infos if name[0] != ".")


def _text(path: Path) -> str:
    if not path.is_file():  # a pipe or a device would never end
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_FILE_BYTES)


def _type(keys: dict[str, str], place: PurePosixPath) -> ProjectType:
    if keys.get("type") in tuple(ProjectType):
        return ProjectType(keys["type"])
    # Drupal 7's files do not say, so the nearest folder of a known name decides.
    by_folder = {f"{kind}s": kind for kind in ProjectType}
    return next(by_folder[part] for part in reversed(place.parts) if part in by_folder)
