"""Keeps rows in temporary files that have no name, so that memory stays flat and nothing is left behind."""

import sqlite3
import tempfile
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class Spool:
    """Values written as JSON lines, and read back in any order by the offset at which each was put."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._end = 0
        self._reading = False

    def put(self, value: object) -> int:
        offset = self._end
        if self._reading:
            self._file.seek(offset)
            self._reading = False
        self._end += self._file.write(_encode(value) + b"\n")
        return offset

    def line(self, offset: int) -> bytes:
        self._reading = True
        self._file.seek(offset)
        return self._file.readline()[:-1]

    def get(self, offset: int) -> Any:
        return _decode(self.line(offset))

    def close(self) -> None:
        self._file.close()


def temporary_database(schema: str) -> sqlite3.Connection:
    """SQLite sorts and groups a million keys in a few megabytes."""
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return database
