"""The list's own columns, whose names and values match however people type them."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from dropqueue.errors import DropqueueError
from dropqueue.text import printable

# Words in the name of a column that says whose site it is, the most telling first.
_OWNER_WORDS = (
    *("owner", "department", "dept", "team", "faculty", "division", "unit", "client", "customer"),
    *("agency", "organisation", "organization", "responsible", "maintainer", "manager", "contact"),
)


@functools.lru_cache(maxsize=1024)
def fold(value: str) -> str:
    """The same for values that differ only in letter case or in the spaces around their words."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


@functools.lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """The same for names that differ only in letter case or spaces."""
    return fold(name).replace(" ", "")


class Spellings(dict[str, str]):
    """How the list spells each value of a column, by folded value. "Law" goes before "law" and "LAW"."""

    def add(self, value: str) -> str:
        """Returns the folded value."""
        folded, plain = fold(value), " ".join(value.split())
        known = self.setdefault(folded, plain)
        if known != plain:
            self[folded] = min(known, plain, key=lambda text: (text.islower(), text.isupper()))
        return folded


def cell(columns: Mapping[str, str], name: str) -> str:
    """The cell in the column `name`, or an empty string."""
    column = _spelling(name, *columns)
    return "" if column is None else columns[column].strip()


@functools.lru_cache(maxsize=256)
def _spelling(name: str, *columns: str) -> str | None:
    return next((column for column in columns if column_key(column) == column_key(name)), None)


def find_column(name: str, columns: Collection[str]) -> str:
    """The list's own spelling of the column that an option names."""
    if (column := _spelling(name, *columns)) is not None:
        return column
    known = f"it has {', '.join(columns)}" if columns else "it has only the jobs"
    raise DropqueueError(printable(f"the list has no column '{name}'; {known}"))


def owner_column(names: Iterable[str]) -> str | None:
    """The column that best says whose site it is."""
    return _owner_column(tuple(names))


@functools.lru_cache(maxsize=64)
def _owner_column(names: tuple[str, ...]) -> str | None:
    ranked = []
    for name in names:
        words = [word.removesuffix("s") for word in re.findall(r"[a-z]+", fold(name))]
        if ranks := [_OWNER_WORDS.index(word) for word in words if word in _OWNER_WORDS]:
            # "Owner's phone" is about the owner, but does not name one.
            ranked.append((words[-1] not in (*_OWNER_WORDS, "name"), min(ranks), name))
    return min(ranked)[-1] if ranked else None
