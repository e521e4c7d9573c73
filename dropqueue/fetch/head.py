"""Makes http.client read a reply's head as a browser would, and notice where it was cut short."""

import http.client
import io
import re
import socket
from typing import Any

_HEADER_LINE = re.compile(rb"[!-9;-~]+:|[ \t]|\r?\n")  # a header, its continuation, or the end


class _Lines(io.BufferedReader):
    in_headers = False
    cut = False

    def readline(self, size: int | None = -1, /) -> bytes:
        while True:
            line = super().readline(size)
            if not line.endswith(b"\n") and len(line) != size:
                self.cut = True
                return b""  # "Drupal 1" is not what "Drupal 10" set out to say
            # At a malformed header the parser would stop, and miss the body's length.
            if not self.in_headers or _HEADER_LINE.match(line):
                self.in_headers &= line not in (b"\r\n", b"\n")
                return line

    def read1(self, size: int = -1, /) -> bytes:
        if self.cut:
            raise http.client.IncompleteRead(b"")
        return super().read1(size)


class TolerantResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = self._lines = _Lines(self.fp.detach())

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        self._lines.in_headers = True
        # http.client skips only 100 Continue, and would take 103 Early Hints for the reply.
        return version, 100 if status < 200 else status, reason
