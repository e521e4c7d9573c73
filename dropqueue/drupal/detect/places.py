"""What an address says about the site that it is on, and about the folder where a Drupal may lie."""

import re
from urllib.parse import urlsplit

_MAX_DEPTH = 2  # of the folders that are guessed at
_DRUPALS_ROUTE = re.compile(r"(?<=/)(?:index\.php|node|user|taxonomy)(?:/.*)?$")


def host_of(url: str) -> str:
    """With the port, unless that is the usual one. It stays the same when a site redirects to HTTPS."""
    return urlsplit(url).netloc


def path_of(url: str) -> str:
    return urlsplit(url).path


def site_of(url: str) -> str:
    return without_www(host_of(url))


def without_www(host: str) -> str:
    return host.removeprefix("www.").rstrip(".")


def same_place(one: str, other: str) -> bool:
    """Whether two addresses differ at most by their scheme and by www."""
    return (site_of(one), path_of(one)) == (site_of(other), path_of(other))


def own_folder(path: str) -> str:
    """The folder that `path` names, with or without its last slash, or else that of the file it names."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/" if "." in name or not name else f"{path}/"


def folders_of(path: str) -> list[str]:
    """Where the Drupal of a page may lie, deepest first. A folder may also be a language or a section."""
    path = _DRUPALS_ROUTE.sub("", path)
    names = own_folder(path).split("/")[1:-1]
    depths = {*range(min(len(names), _MAX_DEPTH) + 1), len(names) if path.endswith("/") else 0}
    return ["/".join(["", *names[:depth], ""]) for depth in sorted(depths, reverse=True)]
