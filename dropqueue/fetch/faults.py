"""What can go wrong on the way to a site, in plain words."""

import errno
import http.client
import ssl

from dropqueue.errors import DropqueueError


class InvalidAddress(DropqueueError):
    """Not a web address. The message never quotes the text, which may hold a password."""


class FetchError(DropqueueError):
    """No reply arrived. `passing` says whether a later try may fare better."""

    def __init__(self, message: str, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


class NoConnection(FetchError):
    """Nothing that speaks the protocol listens on that port, so the other protocol is worth a try."""


class Dropped(FetchError):
    """The server closed or reset the connection."""


# By OpenSSL's X509_V_ERR number.
_CERTIFICATE_FAULTS = {
    9: "is not valid yet",
    10: "has expired",
    18: "is self-signed",
    19: "is signed by an unknown authority",
    20: "has an incomplete chain or an unknown issuer",
    21: "has an incomplete chain",
    62: "is for another host name",
    64: "is for another address",
}
_SOCKET_FAULTS: dict[int | None, str] = {
    errno.ECONNREFUSED: "connection refused",
    errno.ECONNRESET: "connection reset",
    errno.EHOSTUNREACH: "no route to the host",
    errno.ENETUNREACH: "no route to the network",
}


def explain(error: BaseException) -> FetchError:
    """The fault behind `error`, which requests and urllib3 may each have wrapped."""
    error = _unwrap(error)
    match error:
        case FetchError():
            return error
        case ssl.SSLCertVerificationError():
            fault = _CERTIFICATE_FAULTS.get(error.verify_code, f"is not valid: {error.verify_message}")
            return FetchError(f"the TLS certificate {fault}")
        case http.client.RemoteDisconnected() | ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return Dropped("the server closed the connection without a reply", passing=True)
        case ssl.SSLError():
            reason = (getattr(error, "reason", None) or "protocol error").lower().replace("_", " ")
            if reason in ("wrong version number", "record layer failure"):
                return FetchError("the port does not speak TLS")
            return FetchError(f"TLS failed: {reason}")
        case TimeoutError():
            return FetchError("timed out", passing=True)
        case OSError():
            kind = Dropped if isinstance(error, ConnectionResetError | BrokenPipeError) else FetchError
            cause = _SOCKET_FAULTS.get(error.errno) or (error.strerror or "the connection failed").lower()
            return kind(cause, passing=True)
        case http.client.BadStatusLine() | http.client.UnknownProtocol():
            return FetchError("the reply is not HTTP")
        case _:
            return FetchError("the reply's headers are malformed or too large")


def _unwrap(error: BaseException) -> BaseException:
    while type(error).__module__.startswith(("requests.", "urllib3.")):
        inner = error.__cause__ or next((arg for arg in error.args if isinstance(arg, Exception)), None)
        if inner is None:
            break
        error = inner
    return error
