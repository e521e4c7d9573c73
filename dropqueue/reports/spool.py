"""Keeps rows in temporary files that have no name, so that memory stays flat and nothing is left behind."""

import os
import sqlite3
import tempfile
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_LENGTH_BITS = 29  # Redis holds no value over 512 MB
_LONGEST = (1 << _LENGTH_BITS) - 1


class Spool:
    """Values written as JSON, and read back in any order by the number that `put` gave for each."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=1 << 18)  # noqa: SIM115
        self._end = self._flushed = 0

    def put(self, value: object) -> int:
        """Returns the value's offset and its length in one number, which rises with each call."""
        offset, length = self._end, self._file.write(_encode(value))
        self._end += length
        return offset << _LENGTH_BITS | length

    def line(self, place: int) -> bytes:
        if self._flushed < self._end:
            self._file.flush()
            self._flushed = self._end
        return os.pread(self._file.fileno(), place & _LONGEST, place >> _LENGTH_BITS)

    def get(self, place: int) -> Any:
        return _decode(self.line(place))

    def close(self) -> None:
        self._file.close()


def temporary_database(schema: str) -> sqlite3.Connection:
    """SQLite sorts and groups a million keys in a few megabytes."""
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; {schema}")
    return database
