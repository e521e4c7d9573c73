"""A reply, and the reading of its body within a size limit."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError, HTTPError

from dropqueue.fetch.budget import Budget, Flood
from dropqueue.fetch.faults import explain
from dropqueue.fetch.memory import SMALL_BODY

PAGE_LIMIT = 2 * 1024 * 1024
_PIECE = 32 * 1024


@dataclass(frozen=True, slots=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]  # names in any letter case; repeated headers are joined with commas
    body: bytes  # decompressed
    fault: str | None = None  # why the reply is not whole; what arrived is kept
    redirects: tuple[str, ...] = ()  # the URLs that led here
    location: str | None = None  # where a redirect that was not followed points

    @property
    def complete(self) -> bool:
        return self.fault is None

    @property
    def text(self) -> str:
        # Every sign of Drupal is ASCII, so the charset, declared rightly or not, makes no difference.
        return self.body.decode(errors="replace")


def read_body(
    response: HTTPResponse, budget: Budget, limit: int, reserve: Callable[[int], bool]
) -> tuple[bytes, str | None]:
    """The body, and why it is not whole. `reserve` is asked for memory once the body proves large."""
    body = io.BytesIO()
    fault: str | None = "the body is compressed in a way that was not asked for"
    try:
        if _decodable(response.headers.get("Content-Encoding", "").lower()):
            # Framing, and compressed data that unpacks to nothing, need a bound too.
            budget.expect(2 * limit + SMALL_BODY)
            fault = _copy(response, body, limit, reserve)
    except DecodeError:
        fault = "the compressed body is damaged"
    except (HTTPError, ValueError):
        fault = "the connection closed before the end of the reply"
    finally:
        response.close()  # a connection that was read to the end is back in its pool by now
    if budget.cut:
        fault = "the reply is too large" if isinstance(budget.cut, Flood) else str(explain(budget.cut))
    return body.getvalue(), fault


def _decodable(encoding: str) -> bool:
    # Layers of compression multiply, and can keep the decoder busy for ever without yielding a byte.
    return "," not in encoding and encoding not in ("br", "zstd", "compress")


def _copy(response: HTTPResponse, body: io.BytesIO, limit: int, reserve: Callable[[int], bool]) -> str | None:
    stated = None if "Content-Encoding" in response.headers else response.length_remaining
    while piece := response.read1(_PIECE, decode_content=True):
        size = body.tell()
        body.write(piece[: limit - size])
        if size + len(piece) > limit:
            return f"the reply is larger than {limit:,} bytes"
        if size <= SMALL_BODY < body.tell() and not reserve(min(stated or limit, limit) - SMALL_BODY):
            return "too many large pages arrived at once"
    return None
