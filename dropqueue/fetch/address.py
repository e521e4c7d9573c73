"""Turns what people type, and what sites redirect to, into URLs that are safe to send."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes, urljoin

import idna

from dropqueue.fetch.faults import InvalidAddress
from dropqueue.fetch.networks import Network, network_of_name
from dropqueue.text import MAX_JOB_BYTES

DEFAULT_PORTS = {"http": 80, "https": 443}

# With the invisible characters that come along when an address is copied from a page.
_BLANKS = " \t\r\n\xa0\u200b\u200e\u200f\u2060\u3000\ufeff"
_SCHEME = re.compile(r"([a-z][a-z0-9+-]{0,30})://|(mailto|tel|file|data|javascript|about):", re.I | re.ASCII)
_PARTS = re.compile(r"(?://)?([^/?#]*)([^#]*)")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(?::(.*))?")
_NAME = re.compile(r"(?:(?!-)[a-z0-9_-]{1,63}(?:\.|\Z))+")
# Resolvers read 2130706433, 0x7f.1 and 127.1 as addresses, and do not all agree on which.
_ENDS_IN_NUMBER = re.compile(r"(?:\A|\.)(?:[0-9]+|0x[0-9a-f]*)\.?\Z")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)", re.I)
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")


class Origin(NamedTuple):
    scheme: str
    host: str  # lower case, punycode, IPv6 without brackets
    port: int

    @property
    def bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def __str__(self) -> str:
        port = "" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{self.bracketed_host}{port}"


class Target(NamedTuple):
    origin: Origin
    path: str  # quoted, with the query

    def __str__(self) -> str:
        return f"{self.origin}{self.path}"


@dataclass(frozen=True)
class Address:
    """A listed site: the targets to try in order, and the user name and password typed with it."""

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
    if _SECOND_URL.search(text):
        raise InvalidAddress("there is other text before the address, or a second address")
    return _parse(text)


def limited_host(job: str) -> str | None:
    """The key that the per-host limit counts `job` under. Loopback and invalid jobs have none."""
    try:
        host = parse_address(job).host.rstrip(".")
    except InvalidAddress:
        return None
    return None if network_of_name(host) is Network.LOOPBACK else host


def locate(url: str, base: Target) -> Target:
    """Where a link or redirect on `base` leads. Credentials in it are dropped."""
    url = url.strip(_BLANKS)
    try:
        return _parse(url if _SCHEME.match(url) else urljoin(str(base), url)).targets[0]
    except ValueError:
        raise InvalidAddress("the host name is not valid") from None


def _parse(text: str) -> Address:
    if not text:
        raise InvalidAddress("the address is empty")
    if len(text) > MAX_JOB_BYTES:
        raise InvalidAddress(f"the address is longer than {MAX_JOB_BYTES:,} characters")
    if _CONTROL.search(text):
        raise InvalidAddress("the address contains a line break, tab or other control character")

    schemes = ["https", "http"]
    if typed := _SCHEME.match(text):
        schemes = [(typed[1] or typed[2]).lower()]
        if schemes[0] not in DEFAULT_PORTS:
            raise InvalidAddress(f"only http and https addresses can be probed, not {schemes[0]}")
    parts = _PARTS.match(text, typed.end() if typed else 0)
    assert parts  # every piece of the pattern is optional
    user, at, authority = parts[1].rpartition("@")
    if not typed:
        if " " in parts[1] or (" " in text and "." not in authority and ":" not in authority):
            raise InvalidAddress("this is text, not a web address")
        if at and ":" not in user:
            raise InvalidAddress("this is an e-mail address, not a web address")

    host, port = _host_and_port(authority)
    try:
        path = quote(_STRAY_PERCENT.sub("%25", parts[2]), "%/?:@!$&'()*+,;=", errors="surrogateescape")
        credentials = unquote_to_bytes(user if ":" in user else f"{user}:") if user else None
    except UnicodeError:
        raise InvalidAddress("the address is not valid Unicode") from None
    path = path if path.startswith("/") else f"/{path}"
    if not typed and port in (80, 443):
        schemes = ["http" if port == 80 else "https"]
    targets = (Target(Origin(scheme, host, port or DEFAULT_PORTS[scheme]), path) for scheme in schemes)
    return Address(tuple(targets), credentials)


def _host_and_port(authority: str) -> tuple[str, int | None]:
    if " " in authority:
        raise InvalidAddress("the host name contains a space")
    match = _HOST_AND_PORT.fullmatch(authority)
    assert match  # any text is a host with, perhaps, a port
    host, port = match[1].lower(), match[2]
    if host in DEFAULT_PORTS:
        raise InvalidAddress(f"{host}:// is mistyped or doubled")
    if port and ":" in port:
        raise InvalidAddress("the host has several colons; an IPv6 address goes in [brackets]")
    if port and not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InvalidAddress("the port is not a number from 1 to 65535, or a password needs percent-encoding")
    return _host(host), int(port) if port else None


def _host(host: str) -> str:
    if not host:
        raise InvalidAddress("the address has no host name")
    if len(host) > 254:
        raise InvalidAddress("the host name is too long")
    try:
        if host.startswith("[") and host.endswith("]") and "%" not in host:
            return str(ipaddress.IPv6Address(host[1:-1]))
        if not host.isascii():
            host = idna.encode(host, uts46=True).decode()
        if _ENDS_IN_NUMBER.search(host):
            return str(ipaddress.IPv4Address(host))
    except ValueError:
        raise InvalidAddress("the host is neither a valid name nor an IP address") from None
    if not _NAME.fullmatch(host):
        raise InvalidAddress("the host name is not valid")
    return host
