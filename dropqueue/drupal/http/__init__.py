"""The one way to the web: requests, under a total deadline, size caps and an address guard."""

from dropqueue.drupal.http.address import Address, limited_host, parse_address
from dropqueue.drupal.http.faults import FetchError, InvalidAddress
from dropqueue.drupal.http.headers import parse_header
from dropqueue.drupal.http.reply import PAGE_LIMIT, Reply
from dropqueue.drupal.http.visit import Visit, download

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
