"""Opens a visit's sockets: past the guard, through the proxy if there is one, and into TLS."""

import http.client
import socket
import ssl
from contextlib import ExitStack, closing
from typing import cast

from urllib3.util.ssltransport import SSLTransport

from dropqueue.fetch.address import Origin
from dropqueue.fetch.budget import Budget, PlainSocket, TLSSocket
from dropqueue.fetch.faults import FetchError, NoConnection, explain
from dropqueue.fetch.guard import Guard
from dropqueue.fetch.proxies import Proxy
from dropqueue.fetch.tls import tls_context

# How long one of a host's addresses may stay silent while others are left to try.
_ADDRESS_SECONDS = 4
PROXY_LOGIN = "the proxy wants a user name and password, or refused those given"


class Dialer:
    def __init__(self, budget: Budget, insecure: bool) -> None:
        self.patience = float("inf")  # seconds for a connection and its handshake
        self._budget = budget
        self._guard = Guard(budget)
        self._insecure = insecure

    def dial(self, origin: Origin, proxy: Proxy | None) -> socket.socket:
        if proxy:
            self._guard.check_proxied(origin.host, origin.port)
        addresses = [] if proxy else self._guard.addresses(origin.host, origin.port)
        try:
            with self._budget.within(self.patience), ExitStack() as on_failure:
                if proxy:
                    sock = on_failure.enter_context(self._reach_proxy(proxy.origin))
                    if origin.scheme == "https":
                        self._tunnel(sock, origin, proxy)
                else:
                    sock, ip = self._connect(addresses, origin.port)
                    on_failure.enter_context(sock)
                    self._guard.reached(ip, origin.port)
                ready = self._secure(sock, origin.host, self._insecure) if origin.scheme == "https" else sock
                on_failure.pop_all()
                return ready
        except (OSError, http.client.HTTPException) as error:
            fault = explain(self._budget.cut or error)
            if isinstance(error, ssl.SSLCertVerificationError):
                raise fault from None  # the answer, not a reason to try plain HTTP
            timed_out = isinstance(self._budget.cut or error, TimeoutError)
            raise NoConnection("timed out connecting" if timed_out else str(fault), fault.passing) from None

    def _connect(self, addresses: list[str], port: int) -> tuple[PlainSocket, str]:
        failures = []
        for ip in addresses:
            share = self._budget.remaining
            try:
                with self._budget.within(share if ip == addresses[-1] else min(share / 2, _ADDRESS_SECONDS)):
                    return self._open(ip, port), ip
            except OSError as error:
                failures.append(error)
        raise failures[0]  # the last is often just this machine's lack of IPv6

    def _open(self, ip: str, port: int) -> PlainSocket:
        sock = PlainSocket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
        sock.budget = self._budget
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._budget.arm(sock)
            sock.connect((ip, port))
        except OSError:
            sock.close()
            raise
        return sock

    def _secure(self, sock: PlainSocket, host: str, insecure: bool) -> PlainSocket:
        context, name = tls_context(insecure), host.rstrip(".")
        if isinstance(sock, TLSSocket):
            return cast(PlainSocket, SSLTransport(sock, context, name))
        secured = cast(
            TLSSocket, context.wrap_socket(sock, server_hostname=name, do_handshake_on_connect=False)
        )
        secured.budget = self._budget
        try:
            self._budget.arm(secured)
            secured.do_handshake()  # its timeout is a total
        except OSError:
            secured.close()
            raise
        return secured

    def _reach_proxy(self, proxy: Origin) -> PlainSocket:
        try:
            sock, _ = self._connect(self._guard.resolve(proxy.host), proxy.port)
            return self._secure(sock, proxy.host, insecure=False) if proxy.scheme == "https" else sock
        except (OSError, FetchError) as error:
            fault = explain(error)
            raise FetchError(f"cannot reach the proxy: {fault}", fault.passing) from None

    def _tunnel(self, sock: PlainSocket, origin: Origin, proxy: Proxy) -> None:
        authority = f"{origin.bracketed_host}:{origin.port}"
        headers = "".join(f"{name}: {value}\r\n" for name, value in proxy.headers.items())
        sock.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{headers}\r\n".encode())
        with closing(http.client.HTTPResponse(sock, method="CONNECT")) as reply:
            reply.begin()
        if reply.status == 407:
            raise FetchError(PROXY_LOGIN)
        if reply.status != 200:
            raise NoConnection(f"the proxy answered {reply.status}", passing=reply.status >= 500)
