"""Opens a list, tells what kind of file it is, and turns its bytes into lines."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from dropqueue.errors import DropqueueError
from dropqueue.inputs.job_list import Job, Notes
from dropqueue.inputs.lines import read_lines

MAX_FILE_BYTES = 1_000_000_000
MAX_LINE = 1_000_000
_BLOCK = 64 * 1024
# The likeliest first. Among all code pages, a few accents in a list of addresses would be a coin toss.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_SAVE_AS = "save it as .xlsx, or as CSV or plain text in UTF-8"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls file, or a workbook with a password",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"\x1f\x8b": "compressed with gzip",
    b"<?xml": "XML",
    b"<html": "a web page",
    b"<!doctype": "a web page",
}


def scratch_file() -> IO[bytes]:
    return SpooledTemporaryFile(max_size=2 * 1024 * 1024)


def read_file(file: str, column: str | None, notes: Notes) -> Iterator[Job]:
    with ExitStack() as stack:
        if file == "-" and sys.stdin is None:
            raise DropqueueError("it is closed")
        stream: IO[bytes] = sys.stdin.buffer if file == "-" else stack.enter_context(Path(file).open("rb"))
        if file == "-" or not Path(file).is_file():
            stream = _copy(stream, stack.enter_context(scratch_file()))
        if stream.seek(0, io.SEEK_END) > MAX_FILE_BYTES:
            raise DropqueueError(f"a list may have at most {MAX_FILE_BYTES:,} bytes; split it")
        stream.seek(0)
        start = stream.read(16)
        for signature, kind in _OTHER_FORMATS.items():
            if start.startswith(signature) or start.lower().startswith(signature):
                raise DropqueueError(f"this is {kind}; {_SAVE_AS}")
        if start.startswith(b"PK\x03\x04"):
            from dropqueue.inputs.workbook import read_workbook

            yield from read_workbook(stream, column, notes)
        else:
            text = stack.enter_context(io.TextIOWrapper(stream, _encoding(stream)))
            text.seek(0)
            yield from read_lines(chain.from_iterable(_lines(text)), Path(file).suffix.lower(), column, notes)


def _copy(pipe: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    while copy.tell() <= MAX_FILE_BYTES and (block := pipe.read(_BLOCK)):
        copy.write(block)
        if len(block) < _BLOCK:
            break  # a terminal would wait for a second Ctrl-D
    return copy


def _encoding(stream: IO[bytes]) -> str:
    """Judged by the first block that is not ASCII, as the whole file may not fit in memory."""
    stream.seek(0)
    while (sample := stream.read(_BLOCK)).isascii():
        if not sample:
            return "ascii"
    while sample[-1] > 127 and len(sample) < MAX_LINE and (more := stream.read(256)):
        sample += more  # to the end of a character

    from charset_normalizer import from_bytes

    fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not fits:
        raise DropqueueError(f"this is not text in a known encoding; {_SAVE_AS}")
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index)


def _lines(text: IO[str]) -> Iterator[list[str]]:
    """Lines without their ends, a block at a time for speed."""
    seen, rest = 0, ""
    try:
        while block := text.read(_BLOCK):
            if "\0" in block:
                raise DropqueueError(f"this is not a text file; {_SAVE_AS}")
            # Files that were joined have a byte-order mark in the middle.
            *lines, rest = (rest + block.replace("\ufeff", "")).split("\n")
            seen += len(lines)
            if len(rest) > MAX_LINE:
                raise DropqueueError(f"line {seen + 1:,} is longer than {MAX_LINE:,} characters")
            yield lines
    except UnicodeError:
        raise DropqueueError(f"the encoding changes somewhere after line {seen:,}; {_SAVE_AS}") from None
    yield [rest]
