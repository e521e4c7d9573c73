"""Reads the replies that Lua scripts make with `named`."""

from typing import Any


def fields(reply: list[Any]) -> dict[str, Any]:
    return dict(zip(map(bytes.decode, reply[0::2]), reply[1::2], strict=True))
