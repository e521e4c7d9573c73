"""The one way to the web: requests, under a total deadline, size caps and an address guard."""

from dropqueue.fetch.address import Address, limited_host, parse_address
from dropqueue.fetch.faults import FetchError, InvalidAddress
from dropqueue.fetch.headers import parse_header
from dropqueue.fetch.reply import PAGE_LIMIT, Reply
from dropqueue.fetch.visit import Visit, download

__all__ = [
    "PAGE_LIMIT",
    "Address",
    "FetchError",
    "InvalidAddress",
    "Reply",
    "Visit",
    "download",
    "limited_host",
    "parse_address",
    "parse_header",
]
