"""Where digests go: the services that Apprise knows, single mail addresses, and standard output."""

import copy
import hashlib
import logging
import re
from collections.abc import Iterable
from typing import Protocol
from urllib.parse import unquote

import apprise
from apprise.plugins.email import NotifyEmail
from apprise.utils.parse import parse_urls

from dropqueue.errors import DropqueueError
from dropqueue.reports.destination import destination
from dropqueue.text import printable
from dropqueue.watch.digest import Digest

# An address must stand apart in its cell, so that no part of a URL or of a longer word passes for one.
# Apprise can send only to ASCII addresses.
_MAIL_ADDRESS = re.compile(
    r"(?<![^\s,;<(])(?:mailto:)?((?a:\w[\w.+'-]{0,63}@(?:[\w-]{1,63}\.){1,8}[\w-]{2,63}))"
    r"(?=\.?(?:[\s,;>)]|$))",
    re.IGNORECASE,
)


class NotSent(DropqueueError):
    """A recipient did not take a digest. The message holds no part of its URL."""


class Recipient(Protocol):
    """One place that is told of changes. The history remembers how far each one has been told."""

    key: str  # its name in the history, which reveals no token
    label: str  # its name in the log
    server: int  # the position of its URL; recipients that share one are down together

    def send(self, digest: Digest) -> None: ...


class Printer:
    """Writes digests to standard output, where nobody else is told or in place of another recipient."""

    server = 0

    def __init__(self, key: str = "standard output", label: str = "") -> None:
        self.key, self.label = key, label

    def send(self, digest: Digest) -> None:
        with destination(None) as out:
            heading = f"To: {printable(self.label)}\n" if self.label else ""
            out.write(f"{heading}{digest.title}\n\n{digest.text()}\n\n".encode())


class Service:
    """The recipient that an Apprise URL names."""

    def __init__(self, url: str, position: int) -> None:
        plugin = apprise.Apprise.instantiate(url)
        if plugin is None:
            raise DropqueueError(
                f"--notify URL number {position} is not one that Apprise accepts; "
                "see https://appriseit.com/services/"
            )
        self._plugin, self._url = plugin, url
        self.key = hashlib.sha256(url.encode(errors="replace")).hexdigest()
        self.label = f"{plugin.service_name} (--notify URL number {position})"
        self.server = position

    @property
    def is_mail(self) -> bool:
        return isinstance(self._plugin, NotifyEmail)

    def apart(self) -> list["Service"]:
        """One recipient for each address of a mail URL, so that a refused one makes no other hear twice."""
        if not isinstance(mail := self._plugin, NotifyEmail):
            return [self]
        addresses = {address for _, address in mail.targets} | mail.cc | mail.bcc
        return [self.only_to(address, "reader") for address in sorted(addresses)] or [self]

    def only_to(self, address: str, role: str) -> "Service":
        """This mail server, writing to `address` and to nobody that the URL names."""
        single = copy.copy(self)
        single._plugin = mail = copy.copy(self._plugin)
        assert isinstance(mail, NotifyEmail)
        mail.targets, mail.cc, mail.bcc = [(False, address)], set(), set()
        single.key, single.label = f"{role} {address.lower()}", address
        return single

    def send(self, digest: Digest) -> None:
        plugin = self._plugin
        # Apprise gives the same nominal limit to every service that has none, such as mail and webhooks.
        unlimited = plugin.body_maxlen == apprise.NotifyBase.body_maxlen
        limit = (
            None if unlimited or plugin.overflow_mode == apprise.OverflowMode.SPLIT else plugin.body_maxlen
        )
        if unlimited and plugin.resolve_format() == apprise.NotifyFormat.HTML:
            body, body_format = digest.html(), apprise.NotifyFormat.HTML
        else:
            # A third of the room is left for the title, and for the escapes that Apprise adds.
            body, body_format = digest.text(limit and limit * 2 // 3), apprise.NotifyFormat.TEXT
        kind = apprise.NotifyType.WARNING if digest.is_bad_news else apprise.NotifyType.INFO
        with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as warnings:  # type: ignore[no-untyped-call]
            if not apprise.Apprise(plugin).notify(body, digest.title, kind, body_format):
                raise NotSent(self._without_secrets(warnings.getvalue().partition("\n")[0]) or "it failed")

    def _without_secrets(self, text: str) -> str:
        """Any word of the URL may be a token, and some of Apprise's warnings quote them."""
        secrets = set(re.findall(r"\w{4,}", unquote(self._url.partition("://")[2])))
        return printable(re.sub(r"\w{4,}", lambda word: "***" if word[0] in secrets else word[0], text))


def services(urls: Iterable[str]) -> list[Service]:
    """The services that `urls` name. A string may hold several, and lines that `#` comments out."""
    lines = [line for line in "\n".join(urls).splitlines() if not line.lstrip().startswith("#")]
    found: list[str] = parse_urls(lines)  # type: ignore[no-untyped-call]
    return [Service(url, position) for position, url in enumerate(dict.fromkeys(found), 1)]


def mail_addresses(cell: str) -> set[str]:
    """The mail addresses in a cell of the list. Nothing else in a cell can say where a message goes."""
    return {address.lower() for address in _MAIL_ADDRESS.findall(cell)}
