"""The one way to the web: requests, under a total deadline, size caps and an address guard."""

from dropqueue.address import Address, InvalidAddress, parse_address
from dropqueue.fetch.downloads import Download, download_if_changed
from dropqueue.fetch.faults import FetchError, Silent, TimedOut
from dropqueue.fetch.headers import parse_header
from dropqueue.fetch.observer import Exchange, Observer, Server, Timing, observing
from dropqueue.fetch.reply import PAGE_LIMIT, Reply
from dropqueue.fetch.visit import Visit

__all__ = [
    "PAGE_LIMIT",
    "Address",
    "Download",
    "Exchange",
    "FetchError",
    "InvalidAddress",
    "Observer",
    "Reply",
    "Server",
    "Silent",
    "TimedOut",
    "Timing",
    "Visit",
    "download_if_changed",
    "observing",
    "parse_address",
    "parse_header",
]
