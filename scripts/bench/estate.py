"""A list of sites as people really have them, served in a network that nothing can leave.

Each site has a name and an IP address of its own. Most use HTTPS and redirect to it, half are listed
without a scheme, and some are dead in one of three ways. It needs Linux, with `unshare` and `ip`.
"""

import enum
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from demo.faults import silent
from demo.server import Request, Response, Script, Server

DOMAIN = "estate.test"
_INSIDE = "BENCH_IN_PRIVATE_NETWORK"
_LIVE_RANGE, _DEAD_RANGE = "10.77", "10.78"


class Health(enum.Enum):
    """How a host treats a visitor."""

    LIVE = enum.auto()
    DROPS_PACKETS = enum.auto()
    NOT_IN_DNS = enum.auto()
    NEVER_REPLIES = enum.auto()  # after it has accepted the connection and the TLS handshake


class Host(NamedTuple):
    """One line of the list."""

    name: str
    ip: str
    health: Health
    https: bool
    job: str


def enter_private_network() -> None:
    """Start this program again, with only loopback and with mounts of its own."""
    if _INSIDE not in os.environ:
        os.environ[_INSIDE] = "1"
        os.execvp("unshare", ["unshare", "-nm" if os.getuid() == 0 else "-rnm", *sys.orig_argv])
    # Packets for the dead range come back in through loopback, are for no address of ours, and are dropped.
    routes = (
        f"route add local {_LIVE_RANGE}.0.0/16 dev lo\nroute add {_DEAD_RANGE}.0.0/16 dev lo src 127.0.0.1"
    )
    subprocess.run(["ip", "-batch", "-"], input=f"link set lo up\n{routes}\n", text=True, check=True)


def make_hosts(count: int, dead: dict[Health, float], chance: random.Random) -> list[Host]:
    """`dead` gives the share of each kind."""
    healths = [health for health, share in dead.items() for _ in range(round(count * share))]
    healths += [Health.LIVE] * (count - len(healths))
    chance.shuffle(healths)
    hosts = []
    for number, health in enumerate(healths):
        name, https = f"site{number}.{DOMAIN}", chance.random() < 0.8
        start = _DEAD_RANGE if health is Health.DROPS_PACKETS else _LIVE_RANGE
        job = name if number % 2 else f"{'https' if https else 'http'}://{name}"
        hosts.append(Host(name, f"{start}.{number // 250}.{number % 250 + 1}", health, https, job))
    return hosts


@contextmanager
def serving(hosts: list[Host], answer: Callable[[Request], Response], cert: Path) -> Iterator[None]:
    by_name = {host.name: host for host in hosts}

    def handle(secure: bool, request: Request) -> Response | Script:
        host = by_name[request.headers["host"].partition(":")[0]]
        if host.health is Health.NEVER_REPLIES:
            return partial(silent, Response())
        if host.https and not secure:
            return Response(301, headers={"Location": f"https://{host.name}{request.target}"})
        return answer(request)

    set_names({host.name: host.ip for host in hosts if host.health is not Health.NOT_IN_DNS}, cert.parent)
    up = [host for host in hosts if host.health in (Health.LIVE, Health.NEVER_REPLIES)]
    with (
        Server(partial(handle, False), host=[one.ip for one in up], port=80, log=False),
        Server(
            partial(handle, True), host=[one.ip for one in up if one.https], port=443, cert=cert, log=False
        ),
    ):
        yield


def set_names(addresses: dict[str, str], folder: Path) -> None:
    """Make these the only names that exist in the private network."""
    lines = "".join(f"{ip} {name}\n" for name, ip in addresses.items())
    _replace("/etc/hosts", f"127.0.0.1 localhost\n{lines}", folder)
    _replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n", folder)
    _replace("/etc/resolv.conf", "nameserver 127.0.0.1\n", folder)  # Ruby has a resolver of its own


def _replace(path: str, text: str, folder: Path) -> None:
    assert _INSIDE in os.environ, "this would change the machine's own files"
    ours = folder / Path(path).name
    mounted = ours.exists()
    ours.write_text(text)
    if not mounted:
        subprocess.run(["mount", "--bind", ours, path], check=True)
