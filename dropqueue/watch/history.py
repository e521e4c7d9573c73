"""The history file: what each site is now, what changed, each day's totals, and who has been told."""

import datetime
import fcntl
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from dropqueue.errors import DropqueueError
from dropqueue.reports.formats.saved import load_row
from dropqueue.watch.stored import Bulletin, Day, HistoryRow, SiteNow, Told, Watched, WatcherState

FORMAT = 1
FILE_NAME = "history.sqlite"

_SCHEMA = f"""
    BEGIN;
    -- The state after the latest look, which the next one starts from.
    CREATE TABLE state (only INTEGER PRIMARY KEY CHECK (only = 1), json TEXT);
    CREATE TABLE jobs (json TEXT);
    CREATE TABLE sites (json TEXT);
    CREATE TABLE release_data (only INTEGER PRIMARY KEY CHECK (only = 1), json BLOB);
    -- The record. A bulletin is a look at which there was something to tell.
    CREATE TABLE bulletins (id INTEGER PRIMARY KEY, json TEXT);
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, bulletin_id INTEGER, addresses TEXT, days_to_patch INTEGER, json TEXT
    );
    CREATE INDEX changes_by_bulletin ON changes (bulletin_id, addresses, days_to_patch);
    CREATE TABLE days (date TEXT PRIMARY KEY, json TEXT);
    -- How far each recipient has been told. Later bulletins are its outbox.
    CREATE TABLE told (recipient TEXT PRIMARY KEY, json TEXT);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, msgspec.MsgspecError) as error:
        advice = "; restore it from a backup, or move it away to start afresh"
        passing = isinstance(error, sqlite3.OperationalError)  # such as a full disk, unlike damage
        raise DropqueueError(
            f"cannot use the history in {path}: {error}{'' if passing else advice}"
        ) from None


def _is_empty(database: sqlite3.Connection, path: Path) -> bool:
    """Whether the file has no tables yet. One of another format is refused."""
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found not in (0, FORMAT):
        raise DropqueueError(f"{path} has history format {found}, and this dropqueue reads format {FORMAT}")
    return not found


class History:
    """The history file of a data folder. Open it with `writing` or `reading`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @classmethod
    @contextmanager
    def writing(cls, folder: Path) -> Iterator[Self]:
        """For the one watcher. The system lifts the lock however that process ends."""
        path = folder / FILE_NAME
        folder.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock, _explained(path):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DropqueueError(
                    f"another watcher is using {path}; stop it, or give this one its own --data-dir"
                ) from None
            if not path.exists():
                path.touch(0o600)  # it says which sites can be attacked
            with closing(sqlite3.connect(path, timeout=60)) as database:
                if _is_empty(database, path):
                    # With a write-ahead log, a reader that is slow to finish never holds the watcher up.
                    database.execute("PRAGMA journal_mode = WAL")
                    database.executescript(_SCHEMA)
                yield cls(database)

    @classmethod
    @contextmanager
    def reading(cls, folder: Path) -> Iterator[Self | None]:
        """The history as it stands at this moment, or None where no round has ended yet."""
        path = folder / FILE_NAME
        if not path.exists():
            yield None
            return
        with _explained(path), closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("BEGIN")
            history = cls(database)
            yield None if _is_empty(database, path) or history.state() is None else history

    def copy_to(self, folder: Path) -> None:
        with closing(sqlite3.connect(folder / FILE_NAME)) as copy:
            self._database.backup(copy)

    def transaction(self) -> sqlite3.Connection:
        """A context whose writes are all kept or, after an error or a kill, all undone."""
        return self._database

    def state(self) -> WatcherState | None:
        return next(self._read(WatcherState, "state"), None)

    def set_state(self, state: WatcherState) -> None:
        self._database.execute("REPLACE INTO state VALUES (1, ?)", [_json(state)])

    def jobs(self) -> list[Watched]:
        """Their rows are read as a saved report's are, so those of an earlier release gain any new keys."""
        found: list[Watched] = []
        for job in self._read(Any, "jobs"):
            rows = {key: load_row(job[key]) for key in ("seen", "held") if key in job}
            found.append(Watched(**job | rows))
        return found

    def sites(self) -> list[SiteNow]:
        """Worst first."""
        return list(self._read(SiteNow, "sites"))

    def site_names(self) -> frozenset[str]:
        return frozenset(
            name for (name,) in self._database.execute("SELECT json_extract(json, '$.row.site') FROM sites")
        )

    def set_sites(self, jobs: Iterable[Watched], sites: Iterable[SiteNow]) -> None:
        for table, values in (("jobs", jobs), ("sites", sites)):
            self._database.execute(f"DELETE FROM {table}")
            self._database.executemany(f"INSERT INTO {table} VALUES (?)", ([_json(one)] for one in values))

    def release_data(self) -> bytes | None:
        """What the sites were last judged by, in the format of releases.json."""
        return next((saved for (saved,) in self._database.execute("SELECT json FROM release_data")), None)

    def set_release_data(self, saved: bytes) -> None:
        self._database.execute("REPLACE INTO release_data VALUES (1, ?)", [saved])

    def days(self) -> list[Day]:
        """Oldest first."""
        return list(self._read(Day, "days ORDER BY date"))

    def set_day(self, date: datetime.date, totals: dict[str, int]) -> None:
        self._database.execute("REPLACE INTO days VALUES (?, ?)", [str(date), _json(Day(date, totals))])

    def add_bulletin(self, bulletin: Bulletin, changes: Iterable[tuple[Collection[str], HistoryRow]]) -> None:
        """`changes` has each changed site, gravest first, with the addresses that the list has for it."""
        number = self._database.execute(
            "INSERT INTO bulletins (json) VALUES (?)", [_json(bulletin)]
        ).lastrowid
        self._database.executemany(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?)",
            (
                (number, _json(sorted(addresses)), row["days_to_patch"], _json(row))
                for addresses, row in changes
            ),
        )

    def last_bulletin(self) -> int:
        return int(self._database.execute("SELECT coalesce(max(id), 0) FROM bulletins").fetchone()[0])

    def bulletin(self, number: int) -> Bulletin:
        bulletin: Bulletin = next(self._read(Bulletin, "bulletins WHERE id = ?", number))
        return bulletin

    def changes_of_bulletin(self, number: int) -> list[tuple[set[str], HistoryRow]]:
        query = "SELECT addresses, json FROM changes WHERE bulletin_id = ? ORDER BY id"
        return [
            (set(msgspec.json.decode(addresses)), msgspec.json.decode(row))
            for addresses, row in self._database.execute(query, [number])
        ]

    def changes(self, addresses: Collection[str] | None = None) -> Iterator[HistoryRow]:
        """Oldest first: every change, or those of the sites that had one of `addresses`."""
        if addresses is None:
            return self._read(Any, "changes ORDER BY id")
        matching = (
            "SELECT changes.id FROM changes INDEXED BY changes_by_bulletin, json_each(addresses) "
            "WHERE value IN (SELECT value FROM json_each(?))"
        )
        return self._read(Any, f"changes WHERE id IN ({matching}) ORDER BY id", _json(list(addresses)))

    def addresses(self) -> list[str]:
        """Every address that the list has ever had for a site that changed."""
        query = "SELECT DISTINCT value FROM changes INDEXED BY changes_by_bulletin, json_each(addresses)"
        return [address for (address,) in self._database.execute(query)]

    def latest_changes(self, most: int) -> list[HistoryRow]:
        """The latest bulletin's changes, gravest first, then those of the one before."""
        found: list[HistoryRow] = []
        for number in range(self.last_bulletin(), 0, -1):
            if len(found) == most:
                break
            found += self._read(
                Any, "changes WHERE bulletin_id = ? ORDER BY id LIMIT ?", number, most - len(found)
            )
        return found

    def days_to_patch(self) -> list[int]:
        """Of every fix."""
        return [
            days
            for (days,) in self._database.execute(
                "SELECT days_to_patch FROM changes WHERE days_to_patch NOT NULL"
            )
        ]

    def told(self) -> dict[str, Told]:
        rows = self._database.execute("SELECT recipient, json FROM told")
        return {key: msgspec.json.decode(told, type=Told) for key, told in rows}

    def set_told(self, key: str, told: Told) -> None:
        with self._database:
            self._database.execute("REPLACE INTO told VALUES (?, ?)", [key, _json(told)])

    def _read(self, kind: Any, source: str, *values: object) -> Iterator[Any]:
        decode = msgspec.json.Decoder(kind).decode
        return (decode(text) for (text,) in self._database.execute(f"SELECT json FROM {source}", values))
