"""Reads web addresses as browsers do: those that people list, and those that sites point to.

ada-url implements the URL standard. This module adds what an address bar adds, a missing scheme, and the
reason why a text is no address. It is quick to import and to call, as reports read one address a row.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import ada_url

from dropqueue.errors import DropqueueError
from dropqueue.text import find_password

DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_LENGTH = 65_536

# With the invisible characters that come along when an address is copied from a page.
_BLANKS = " \t\r\n\xa0\u200b\u200e\u200f\u2060\u3000\ufeff"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)", re.I)
_SCHEME = re.compile(r"(https?|mailto|tel|file|data|javascript|about|[a-z][a-z0-9+-]{0,30}(?=://)):", re.I)
_AUTHORITY = re.compile(r"[/\\]*([^/\\?#]*)")
_PORT = re.compile(r":([^:\]]*)\Z")
# The parts of an address that ada-url has already put in its standard form.
_PARTS = re.compile(r"(https?)://(?:([^/@]*)@)?(?:\[([^\]]*)\]|([^/:]*))(?::([0-9]+))?([^#]*)")
# The standard allows more, such as commas and empty labels, but DNS does not.
_DNS_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}(?:\.|\Z))+")
_IPV4 = re.compile(r"[0-9.]+")
# What the standard leaves alone in a path, though urllib3 would then garble it or strict servers refuse it.
_TO_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})|[\[\]\\^`{|}]")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


class InvalidAddress(DropqueueError):
    """Not a web address. The message never quotes the text, which may hold a password."""


class Origin(NamedTuple):
    """A scheme, host and port. Secrets and connections each belong to one."""

    scheme: str
    host: str  # lower case, punycode, IPv6 without brackets
    port: int

    @property
    def bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def has_name(self) -> bool:
        """Whether the host is a name, and not an IP address."""
        return ":" not in self.host and not _IPV4.fullmatch(self.host)

    def __str__(self) -> str:
        port = "" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.bracketed_host}{port}"


class Target(NamedTuple):
    """A URL that is ready to be requested. It has no password and no fragment."""

    origin: Origin
    path: str  # quoted, with the query

    def __str__(self) -> str:
        return f"{self.origin}{self.path}"


@dataclass(frozen=True)
class Address:
    """A listed site: one target, or HTTPS and then HTTP where no scheme was typed, and its login if any."""

    targets: tuple[Target, ...]
    credentials: bytes | None = field(default=None, repr=False)  # user:password

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(map(str, self.targets))

    @property
    def host(self) -> str:
        return self.targets[0].origin.host


def parse_address(job: str) -> Address:
    """Read a job as a web address, or raise InvalidAddress saying why it is none."""
    text = job.strip(_BLANKS)
    if not text:
        raise InvalidAddress("the address is empty")
    if _CONTROL.search(text):
        raise InvalidAddress("the address contains a line break, tab or other control character")
    if _SECOND_URL.search(text):
        raise InvalidAddress("there is other text before the address, or a second address")
    # Read by the standard, a part of such a password would be the host, and go to DNS and into reports.
    if (password := find_password(text)) and set(text[password]) & set("/?#\\"):
        raise InvalidAddress("the password needs percent-encoding for / ? # and \\, and so does any later @")
    return _with_scheme(text) if _SCHEME.match(text) else _without_scheme(text)


def normalize(text: str) -> Target | None:
    """The standard form of a job or URL, by HTTPS if it has no scheme. None if it is no web address."""
    try:
        return parse_address(text).targets[0]
    except InvalidAddress:
        return None


def locate(link: str, base: str | Target) -> Target:
    """Where a link or redirect on the page `base` leads. A password in it is dropped."""
    return _with_scheme(link, str(base)).targets[0]


def _without_scheme(text: str) -> Address:
    user, at, host_and_port = _authority(text).rpartition("@")
    if " " in user + host_and_port or (" " in text and not {".", ":"} & set(host_and_port)):
        raise InvalidAddress("this is text, not a web address")
    if at and ":" not in user:
        raise InvalidAddress("this is an e-mail address, not a web address")
    address = _with_scheme(f"https://{text}")
    [(origin, path)] = address.targets
    # A browser reads 2024 or 10.3 as an IP address. In a list it is a number in the wrong column.
    if _IPV4.fullmatch(origin.host) and host_and_port.partition(":")[0].rstrip(".") != origin.host:
        raise InvalidAddress("the host is neither a valid name nor an IP address")
    if origin.host.startswith("-"):
        raise InvalidAddress("the host name is not valid")
    typed_port = bool(_port(host_and_port))
    plain = Target(Origin("http", origin.host, origin.port if typed_port else 80), path)
    if typed_port and origin.port == 443:
        return address
    return Address((plain,) if origin.port == 80 else (*address.targets, plain), address.credentials)


def _with_scheme(text: str, base: str | None = None) -> Address:
    if len(text) > _MAX_LENGTH:
        raise InvalidAddress(f"the address is longer than {_MAX_LENGTH:,} characters")
    text = _UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", text)
    try:
        url = ada_url.join_url(base, text) if base else ada_url.normalize_url(text)
    except ValueError:
        raise InvalidAddress(_why_invalid(text)) from None
    if not (parts := _PARTS.match(url)):
        raise InvalidAddress(f"only http and https addresses can be probed, not {url.partition(':')[0][:30]}")
    scheme, user, ipv6, name, port, path = parts.groups()
    if port == "0" or (name and (len(name) > 254 or not _DNS_NAME.fullmatch(name))):
        raise InvalidAddress(_why_invalid(text))
    if name in DEFAULT_PORTS:
        raise InvalidAddress(f"{name}:// is mistyped or doubled")
    origin = Origin(scheme, ipv6 or name, int(port or DEFAULT_PORTS[scheme]))
    path = _TO_ESCAPE.sub(lambda mark: f"%{ord(mark[0]):02X}", path)
    credentials = unquote_to_bytes(user if ":" in user else f"{user}:") if user else None
    return Address((Target(origin, path),), credentials)


def _why_invalid(text: str) -> str:
    """ada-url gives no reason, so this looks for the usual mistakes."""
    host_and_port = _authority(text.partition(":")[2] if _SCHEME.match(text) else text).rpartition("@")[2]
    port = _port(host_and_port)
    if not host_and_port:
        return "the address has no host name"
    if " " in host_and_port:
        return "the host name contains a space"
    if host_and_port.count(":") > 1 and "[" not in host_and_port:
        return "the host has several colons; an IPv6 address goes in [brackets]"
    if port and not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        return "the port is not a number from 1 to 65535, or a password needs percent-encoding"
    return "the host name is not valid"


def _authority(text: str) -> str:
    match = _AUTHORITY.match(text)
    return match[1] if match else ""


def _port(host_and_port: str) -> str:
    match = _PORT.search(host_and_port)
    return match[1] if match else ""
