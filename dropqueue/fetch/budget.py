"""A visit's time and bytes, and the sockets that keep to them.

The timeout of requests is for each read, so a dripping server never trips it. These sockets shorten their
timeout as the deadline nears, which needs no watchdog thread.
"""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

# Setting a timeout is a system call, so one that is at most this many seconds too long is left alone.
_SLACK = 0.1


class Budget:
    def __init__(self, seconds: float) -> None:
        self._deadline = monotonic() + seconds
        self._bytes = 0
        self.cut: OSError | None = None  # why the reply being read ended early

    @property
    def remaining(self) -> float:
        return max(self._deadline - monotonic(), 0)

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Bring the deadline forward for one step."""
        deadline = self._deadline
        self._deadline = min(deadline, monotonic() + seconds)
        try:
            yield
        finally:
            self._deadline = deadline

    def expect(self, size: int) -> None:
        """Let `size` more bytes arrive."""
        self._bytes = size

    def arm(self, sock: socket.socket) -> None:
        """Make the next call on `sock` end by the deadline."""
        remaining = self.remaining
        if not remaining:
            raise TimeoutError
        if not remaining <= (sock.gettimeout() or 0) <= remaining + _SLACK:
            sock.settimeout(remaining)

    def admit(self, sock: socket.socket) -> None:
        if self._bytes <= 0:
            raise Flood
        self.arm(sock)

    def spend(self, size: int) -> None:
        self._bytes -= size


class Flood(OSError):
    """More arrived than was expected."""


class PlainSocket(socket.socket):
    budget: Budget

    def recv_into(self, *args: Any, **kwargs: Any) -> int:
        # A fault reads as the end of the stream, or the layers above would throw away what they have.
        budget = self.budget
        if budget.cut:
            return 0
        try:
            budget.admit(self)
            size = super().recv_into(*args, **kwargs)
        except OSError as error:
            budget.cut = error.with_traceback(None)
            return 0
        budget.spend(size)
        return size

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        # urllib3 reads this way where TLS runs inside a proxy's TLS.
        buffer = bytearray(size)
        return bytes(buffer[: self.recv_into(buffer)])


class TLSSocket(PlainSocket, ssl.SSLSocket):  # type: ignore[misc]
    def send(self, *args: Any, **kwargs: Any) -> int:
        self.budget.arm(self)  # sendall would give each piece the whole timeout
        return super().send(*args, **kwargs)
