"""Tells what kind of inventory a path is, and reads it."""

import datetime
import json
import re
from pathlib import Path

import msgspec

from dropqueue.drupal.inventory.drush import DrushRow, read_drush
from dropqueue.drupal.inventory.info_files import read_info_files
from dropqueue.drupal.inventory.lock import Lock, in_composers_form, read_lock
from dropqueue.drupal.inventory.model import Contents, Inventory, Provenance
from dropqueue.errors import DropqueueError

MAX_INVENTORY_BYTES = 20_000_000
MAX_PROJECTS = 5000

_KINDS = "a composer.lock, the JSON of `drush pm:list`, or a site's folder"
# PHP prints its warnings into the same output as Drush's JSON.
_OBJECT_START = re.compile(rb"^[ \t]*\{", re.MULTILINE)
_decode_lock = msgspec.json.Decoder(Lock).decode
_decode_drush = msgspec.json.Decoder(dict[str, DrushRow]).decode


def read_inventory(path: Path) -> Inventory:
    """Errors say what is wrong, and never quote the file, which may be something private."""
    try:
        if path.is_dir():
            core, packages = _read_folder(path)
            path = next((lock for lock in [path / "composer.lock"] if lock.exists()), path)
        else:
            core, packages = _read_file(path)
        written = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC).date()
    except OSError as error:
        raise DropqueueError(str(error.strerror).lower()) from None
    except ValueError:  # a NUL byte
        raise DropqueueError("that is not a path") from None
    if not core and not packages:
        raise DropqueueError(f"it holds nothing of Drupal; an inventory is {_KINDS}")
    if len(packages) > MAX_PROJECTS:
        raise DropqueueError(f"an inventory may have at most {MAX_PROJECTS:,} projects")
    return Inventory(date=written, core=core, packages=tuple(sorted(packages, key=lambda one: one.name)))


def _read_folder(folder: Path) -> Contents:
    lock = folder / "composer.lock"
    core, locked = _read_file(lock) if lock.exists() else (None, [])
    if not core and not locked:
        return read_info_files(folder)
    # Half of real sites also have projects that were unpacked by hand, which the lock does not know.
    names = {package.name.rpartition("/")[2] for package in locked}
    core_on_disk, on_disk = read_info_files(folder, names)
    on_disk = [one for one in on_disk if one.provenance != Provenance.OTHER]
    unlocked = [one for one in on_disk if one.name not in names]
    # A lock may also have been pulled and never installed, and then the disk has other versions.
    expected = {(one.name, in_composers_form(one.version)) for one in locked}
    differing = [
        msgspec.structs.replace(one, unsure=True)
        for one in on_disk
        if one.name in names and one.version and (one.name, in_composers_form(one.version)) not in expected
    ]
    return core_on_disk or core, locked + unlocked + differing


def _read_file(path: Path) -> Contents:
    size = path.stat().st_size
    if not path.is_file():  # a pipe or a device would never end
        raise DropqueueError(f"it is not {_KINDS}")
    if size > MAX_INVENTORY_BYTES:
        raise DropqueueError(f"an inventory may have at most {MAX_INVENTORY_BYTES:,} bytes")
    with path.open("rb") as file:
        data = file.read(size)
    try:
        data = data.decode(json.detect_encoding(data), "replace").encode()
        start = _OBJECT_START.search(data)
        document = data[start.start() if start else 0 : data.rfind(b"}") + 1]
        lock = _decode_lock(document)
        return read_drush(_decode_drush(document)) if lock.packages is None else read_lock(lock)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise DropqueueError(f"it is damaged, or is not {_KINDS}") from None
