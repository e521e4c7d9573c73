"""Names a site after its address, in one spelling."""

import functools

from dropqueue.address import normalize


@functools.lru_cache(maxsize=64)
def listed_address(text: str) -> str:
    """A job or URL without what people type in several ways: login, default port, case, a last slash."""
    target = normalize(text)
    return str(target).rstrip("/") if target else text.strip()


def site_name(address: str) -> str:
    """A normalised address without its scheme and `www.`, such as "example.org/library"."""
    if address.startswith(("https://", "http://")):
        return address.partition("://")[2].removeprefix("www.").rstrip("/")
    return address
