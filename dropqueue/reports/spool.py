"""Keeps rows in temporary files that have no name, so that memory stays flat and nothing is left behind."""

import os
import sqlite3
import tempfile
from typing import Any

import msgspec

_encode_into = msgspec.json.Encoder().encode_into
_decode = msgspec.json.Decoder().decode
_BUFFER = 1 << 18
_LENGTH_BITS = 29  # Redis holds no value over 512 MB
_LONGEST = (1 << _LENGTH_BITS) - 1


class Spool:
    """Values written as JSON, and read back in any order by the number that `put` gave for each."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._written, self._buffer = 0, bytearray()

    def put(self, value: object) -> int:
        """Returns the value's offset and its length in one number, which rises with each call."""
        if len(self._buffer) > _BUFFER:
            self._flush()
        start = len(self._buffer)
        _encode_into(value, self._buffer, start)
        return (self._written + start) << _LENGTH_BITS | (len(self._buffer) - start)

    def _flush(self) -> None:
        self._written += self._file.write(self._buffer)
        self._file.flush()
        self._buffer.clear()

    def line(self, place: int) -> bytes:
        offset = place >> _LENGTH_BITS
        if offset >= self._written:
            self._flush()
        return os.pread(self._file.fileno(), place & _LONGEST, offset)

    def get(self, place: int) -> Any:
        return _decode(self.line(place))

    def close(self) -> None:
        self._file.close()


def temporary_database(schema: str) -> sqlite3.Connection:
    """SQLite sorts and groups a million keys in a few megabytes."""
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; {schema}")
    return database
