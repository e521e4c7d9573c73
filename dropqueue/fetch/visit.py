"""One job's requests: a deadline, cookies and a connection that all end together."""

from collections.abc import Callable, Mapping
from typing import Self

from requests import PreparedRequest
from urllib3 import HTTPResponse

from dropqueue.fetch.adapter import Adapter
from dropqueue.fetch.address import Address, Target, locate, parse_address
from dropqueue.fetch.budget import Budget
from dropqueue.fetch.dialer import Dialer
from dropqueue.fetch.faults import FetchError, InvalidAddress, NoConnection
from dropqueue.fetch.headers import Identity
from dropqueue.fetch.memory import SMALL_BODY, Share
from dropqueue.fetch.reply import PAGE_LIMIT, Reply, read_body

MAX_REDIRECTS = 20
# A redirect's body is read only to keep the connection, which is worth little time and memory.
_REDIRECT_BODY_LIMIT = 32 * 1024
_REDIRECT_BODY_SECONDS = 0.25


def _anywhere(url: str) -> bool:
    return True


class Visit:
    """A context manager for one thread. `timeout` is the total for all of its requests."""

    def __init__(
        self,
        address: Address,
        *,
        timeout: float,
        insecure: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._address = address
        self._budget = Budget(timeout)
        self._dialer = Dialer(self._budget, insecure)
        self._adapter = Adapter(self._budget, self._dialer)
        self._identity = Identity(address, headers or {})
        self._memory = Share()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._adapter.close()
        self._memory.shrink_to(0)

    @property
    def requests(self) -> int:
        """How many were sent, redirects included."""
        return self._adapter.requests

    @property
    def remaining(self) -> float:
        return self._budget.remaining

    def open(self, *, allow: Callable[[str], bool] = _anywhere) -> Reply:
        """GET the listed address: by HTTPS and then, where no scheme was typed, by HTTP."""
        target, *fallbacks = self._address.targets
        if not fallbacks:
            return self._follow(target, self._send(target), PAGE_LIMIT, allow)
        try:
            response = self._send(target, patience=self.remaining / 2)  # a firewall may leave 443 silent
        except NoConnection as secure:
            target = fallbacks[0]
            try:
                response = self._send(target)
            except NoConnection as plain:
                cause = str(plain) if str(plain) == str(secure) else f"HTTPS: {secure}; HTTP: {plain}"
                raise FetchError(cause, secure.passing or plain.passing) from None
            if response.status == 400:  # how a TLS port turns plain HTTP away
                response.close()
                raise FetchError(f"HTTPS: {secure}; HTTP: the server answered 400", secure.passing) from None
        return self._follow(target, response, PAGE_LIMIT, allow)

    def get(self, url: str, *, limit: int = PAGE_LIMIT, allow: Callable[[str], bool] = _anywhere) -> Reply:
        """GET `url`, following each redirect that `allow` accepts. FetchError where no status line came."""
        target = _locate(url, self._address.targets[0])
        return self._follow(target, self._send(target), limit, allow)

    def _send(self, target: Target, json: object = None, patience: float = float("inf")) -> HTTPResponse:
        request = PreparedRequest()
        request.method, request.url = "GET" if json is None else "POST", str(target)
        self._identity.sign(request, target.origin)
        if json is not None:
            request.prepare_body(None, None, json)  # type: ignore[arg-type]
        self._dialer.patience = patience
        response = self._adapter.fetch(request, target)
        if cookies := response.headers.getlist("Set-Cookie"):
            self._identity.remember(request, cookies)
        return response

    def _follow(
        self,
        target: Target,
        response: HTTPResponse,
        limit: int,
        allow: Callable[[str], bool],
        json: object = None,
    ) -> Reply:
        passed: list[str] = []
        while response.get_redirect_location():
            with self._budget.within(_REDIRECT_BODY_SECONDS):
                body, fault = self._read(response, _REDIRECT_BODY_LIMIT)
            # http.client read the header as Latin-1; browsers take its bytes for UTF-8.
            location = response.headers.getlist("Location")[0].encode("latin-1")
            url, target = str(target), _locate(location.decode(errors="surrogateescape"), target)
            if not allow(str(target)):
                return Reply(url, response.status, response.headers, body, fault, tuple(passed), str(target))
            passed.append(url)
            # Coming back once or twice is how sites set and check a cookie.
            if passed.count(str(target)) > 2:
                raise FetchError("the site redirects in a loop")
            if len(passed) > MAX_REDIRECTS:
                raise FetchError(f"the site redirects more than {MAX_REDIRECTS} times")
            json = json if response.status in (307, 308) else None
            response = self._send(target, json)
        body, fault = self._read(response, limit)
        return Reply(str(target), response.status, response.headers, body, fault, tuple(passed))

    def _read(self, response: HTTPResponse, limit: int) -> tuple[bytes, str | None]:
        held = self._memory.size
        body, fault = read_body(response, self._budget, limit, self._reserve)
        self._memory.shrink_to(held + max(len(body) - SMALL_BODY, 0))
        return body, fault

    def _reserve(self, size: int) -> bool:
        return self._memory.grow(size, self.remaining / 2)


class _Download(Visit):
    def fetch(self, limit: int, json: object) -> Reply:
        target = self._address.targets[0]

        def stays_secure(url: str) -> bool:
            return target.origin.scheme == "http" or url.startswith("https:")

        return self._follow(target, self._send(target, json), limit, stays_secure, json)

    def _reserve(self, size: int) -> bool:
        return True  # there is one at a time, and it must not hold up the probes


def download(url: str, *, timeout: float, limit: int, json: object = None) -> bytes:
    """The whole body of a 200 reply to a GET, or to a POST of `json`. FetchError for anything less."""
    try:
        address = parse_address(url)
    except InvalidAddress as error:
        raise FetchError(str(error)) from None
    with _Download(address, timeout=timeout) as visit:
        reply = visit.fetch(limit, json)
    if reply.location:
        raise FetchError("the server redirects from HTTPS to plain HTTP")
    if reply.status != 200:
        raise FetchError(f"the server answered {reply.status}", reply.status >= 500 or reply.status == 429)
    if reply.fault:
        raise FetchError(reply.fault, passing=len(reply.body) < limit)
    return reply.body


def _locate(url: str, base: Target) -> Target:
    try:
        return locate(url, base)
    except InvalidAddress as error:
        raise FetchError(f"the site points to an address that cannot be followed: {error}") from None
