"""The ways a site misbehaves. Each takes the reply that a sound site would give."""

import asyncio
import functools
import socket
import struct
import zlib
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable

from demo.server import Response

_SPACES = b" " * 65_536
_UNTIL_CLOSED = "Connection: close"


async def drip_headers(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    writer.write(reply.head("X-Drip: ").removesuffix(b"\r\n\r\n"))
    await _repeat(writer, b"x", pause=1)


async def drip_body(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    writer.write(reply.head(_UNTIL_CLOSED) + reply.body)
    await _repeat(writer, b" ", pause=1)


async def endless(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    writer.write(reply.head(_UNTIL_CLOSED) + reply.body)
    await _repeat(writer, _SPACES)


async def bomb(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    """Gzip without end, in which each 16 kB unpack to 16 MB."""
    gzip = zlib.compressobj(wbits=31)
    writer.write(reply.head(f"Content-Encoding: gzip\r\n{_UNTIL_CLOSED}"))
    writer.write(gzip.compress(reply.body) + gzip.flush(zlib.Z_FULL_FLUSH))
    await _repeat(writer, _packed_spaces(), pause=0.05)


async def reset(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def dead(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    """Hangs up without a word."""


async def silent(reply: Response, reader: StreamReader, writer: StreamWriter) -> None:
    await reader.read()


FAULTS: dict[str, Callable[[Response, StreamReader, StreamWriter], Awaitable[None]]] = {
    fault.__name__.replace("_", "-"): fault
    for fault in (drip_headers, drip_body, endless, bomb, reset, dead, silent)
}


async def _repeat(writer: StreamWriter, data: bytes, pause: float = 0) -> None:
    while not writer.is_closing():
        writer.write(data)
        await writer.drain()
        await asyncio.sleep(pause)


@functools.cache
def _packed_spaces() -> bytes:
    deflate = zlib.compressobj(wbits=-15)
    return deflate.compress(_SPACES * 256) + deflate.flush(zlib.Z_FULL_FLUSH)
