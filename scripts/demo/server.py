"""A small keep-alive HTTP server that holds thousands of slow connections in one thread."""

import asyncio
import itertools
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import responses
from pathlib import Path
from typing import Self


@dataclass(slots=True)
class Request:
    """A request as it arrived."""

    method: str
    target: str  # as sent, with the query
    headers: dict[str, str]  # names in lower case
    body: bytes
    connection: int  # the same number for requests that shared a connection

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@dataclass(slots=True)
class Response:
    """A reply, to be sent after `delay` seconds."""

    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0

    def head(self, framing: str) -> bytes:
        lines = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        status = f"{self.status} {responses.get(self.status, 'Unknown')}"
        return f"HTTP/1.1 {status}\r\n{lines}{framing}\r\n\r\n".encode("latin-1")


# Takes over the connection, which closes when it returns.
Script = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
Handler = Callable[[Request], Response | Script]


class Server:
    """Serves from a thread for the length of a `with` block. `requests` is its log.

    With several `origins`, each has a port of its own, so no client can carry a connection from site to site.
    A list of hosts gives an origin on each.
    """

    def __init__(
        self,
        handler: Handler,
        *,
        host: str | Sequence[str] = "127.0.0.1",
        port: int = 0,
        cert: str | Path | None = None,
        key: str | Path | None = None,
        log: bool = True,
        origins: int = 1,
    ) -> None:
        self.requests: list[Request] = []
        self._handler = handler
        self._log = log
        self.tls = None
        if cert:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(cert, key)
            self.tls.num_tickets = 0  # no visitor resumes a session, and tickets cost both sides time
        hosts = [host] * origins if isinstance(host, str) else host
        self._sockets = [
            socket.create_server((one, port), family=socket.AF_INET6 if ":" in one else socket.AF_INET)
            for one in hosts
        ]
        for listening in self._sockets:
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        scheme = "https" if cert else "http"
        self.urls = [
            f"{scheme}://{f'[{one}]' if ':' in one else one}:{listening.getsockname()[1]}"
            for one, listening in zip(hosts, self._sockets, strict=True)
        ]
        self.url = self.urls[0]
        self.port: int = self._sockets[0].getsockname()[1]
        self._numbers = itertools.count(1)
        self._writers: set[asyncio.StreamWriter] = set()
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="demo-sites", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        listeners = [
            await asyncio.start_server(self._talk, sock=one, ssl=self.tls, backlog=4096, limit=256 * 1024)
            for one in self._sockets
        ]
        await self._stop.wait()
        for listener in listeners:
            listener.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = next(self._numbers)
        self._writers.add(writer)
        try:
            while request := await _read_request(reader, connection):
                if self._log:
                    self.requests.append(request)
                reply = self._handler(request)
                if not isinstance(reply, Response):
                    await reply(reader, writer)
                    break
                if reply.delay:
                    await asyncio.sleep(reply.delay)
                head = reply.head(f"Content-Length: {len(reply.body)}")
                writer.write(head if request.method == "HEAD" else head + reply.body)
                await writer.drain()
                if request.headers.get("connection", "").lower() == "close":
                    break
        except (OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            writer.transport.abort()  # the visitor left, or the server is stopping
        finally:
            self._writers.discard(writer)
            writer.close()


async def _read_request(reader: asyncio.StreamReader, connection: int) -> Request | None:
    first = await reader.readexactly(1)
    if not first.isalpha():
        return None  # such as a TLS greeting on a plain port
    line, *lines = (first + await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (each.partition(":") for each in lines)}
    try:
        method, target, _ = line.split(" ")
        body = await reader.readexactly(int(headers.get("content-length", 0)))
    except ValueError:
        return None
    return Request(method, target, headers, body, connection)
