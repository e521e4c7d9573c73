"""Times `dropqueue scan` beside droopescan and WhatWeb, on loopback sites that serve real releases.

The arguments are clones of drupal/core, pressflow/7 and pantheon-systems/drops-7. WhatWeb is
taken from PATH (Debian's package is `whatweb`) and left out where it is missing.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import certifi
import trustme

from bench.measuring import DROPQUEUE, peers, row, scratch, timed
from data.clones import Release, find_releases
from demo import pages
from demo.server import Request, Response, Server
from demo.sites import delay
from tests.support import release_sites

PAGE_BYTES = 50_000
RELEASES: dict[str, Release] = {}

Answers = dict[str, list[str]]  # by URL, the versions that a tool says the site may run


class Site(NamedTuple):
    release: Release | None
    hardened: bool
    page_seconds: float


class Tool(NamedTuple):
    name: str
    settings: list[list[str]]  # each is tried, and the fastest counts
    read: Callable[[str], Answers]


def json_lines(output: str) -> Iterator[Any]:
    return (json.loads(line) for line in output.splitlines() if line.startswith("{"))


def read_dropqueue(output: str) -> Answers:
    return {one["job"]: one["candidates"] for one in json_lines(output)}


def read_droopescan(output: str) -> Answers:
    found = json_lines(output)  # its "host" is sometimes a tuple, printed
    return {re.findall(r"https?://[\d.:]+", one["host"])[0]: one["version"]["finds"] for one in found}


def read_whatweb(output: str) -> Answers:
    lines = (line.partition(" ") for line in output.splitlines())
    return {url.rstrip("/"): re.findall(r"\bDrupal\[(\d+\.[\d.]+)", rest) for url, _, rest in lines}


def tools(listed: Path) -> Iterator[Tool]:
    ours = ["env", f"REQUESTS_CA_BUNDLE={listed.with_name('ca.pem')}", DROPQUEUE, "scan", "-f", str(listed)]
    yield Tool("dropqueue", [[*ours, "--format", "jsonl"]] * 2, read_dropqueue)
    scan = [str(peers() / "droopescan"), "scan"]
    common = ["-U", str(listed), "-e", "v", "-o", "json"]
    threads = [
        ["--threads-identify", n, "--threads-scan", n, "--threads-enumerate", "4"] for n in ("10", "100")
    ]
    yield Tool("droopescan", [[*scan, *common, *more] for more in threads], read_droopescan)
    # It then reads no page, follows no redirect, and cannot say which sites are not Drupal.
    told = [*scan, "drupal", "--no-follow-redirects", *common]
    yield Tool("droopescan, told it is Drupal", [[*told, *more] for more in threads], read_droopescan)
    if whatweb := shutil.which("whatweb"):
        command = [whatweb, "--color=never", "--aggression", "3", "--plugins", "Drupal", "-i", str(listed)]
        yield Tool("WhatWeb", [[*command, "--max-threads", "100"]], read_whatweb)


@cache
def reply(release: str | None, hardened: bool, path: str) -> Response:
    if release is None:
        return pages.wordpress("/", path, PAGE_BYTES)
    return release_sites.answer(RELEASES[release], path, hardened=hardened, size=PAGE_BYTES)


def race(title: str, sites: list[Site], folder: Path, cert: Path | None, only: str) -> None:
    def answer(request: Request) -> Response:
        site, path = by_port[request.headers["host"].rpartition(":")[2]], request.path[1:]
        found = reply(site.release and site.release.version, site.hardened, path)
        return replace(found, delay=delay(path, site.page_seconds)) if site.page_seconds else found

    with Server(answer, cert=cert, log=False, origins=len(sites)) as server:
        by_port = {url.rpartition(":")[2]: site for url, site in zip(server.urls, sites, strict=True)}
        listed = folder / "sites.txt"
        listed.write_text("\n".join(server.urls) + "\n")
        ours = 0.0
        for tool in (tool for tool in tools(listed) if only in tool.name):
            run = min(timed(*command, may_fail=True) for command in tool.settings)
            ours = ours or run.seconds
            answers = tool.read(run.output)
            right = exact = 0
            for url, site in zip(server.urls, sites, strict=True):
                said, truth = answers.get(url, []), [site.release.version] if site.release else []
                exact += said == truth
                right += said == truth or (bool(truth) and truth[0] in said)
            figures = (
                f"{run.seconds:.2f} s",
                f"{len(sites) / run.seconds:.0f}",
                f"{run.seconds / ours:.1f}x",
            )
            shares = (f"{right / len(sites):.0%}", f"{exact / len(sites):.0%}")
            row(title, tool.name, *figures, *shares, f"{run.megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument(
        "--work", nargs="+", choices=["slow", "http", "https"], default=["slow", "http", "https"]
    )
    parser.add_argument("--only", default="", metavar="TOOL")
    parser.add_argument("--sites", type=int, default=2000, help="for http and https; default: 2000")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(20_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]),) * 2
    )
    chance = random.Random(args.seed)
    RELEASES.update(find_releases(args.clones))
    # Eight releases of each major, so that the server can keep every file in memory.
    majors = (
        [one for name, one in RELEASES.items() if name.startswith(f"{major}.")] for major in range(7, 12)
    )
    releases = [release for major in majors for release in chance.sample(major, 8)]
    slow = [Site(chance.choice(releases), False, chance.uniform(2, 3)) for _ in range(100)]
    fast = [Site(chance.choice(releases) if n % 5 else None, n % 5 == 1, 0) for n in range(args.sites)]

    with scratch() as folder:
        authority = trustme.CA()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
        (folder / "ca.pem").write_bytes(Path(certifi.where()).read_bytes() + authority.cert_pem.bytes())
        # The peers check no certificates. With either variable, droopescan would, and be far slower.
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            os.environ.pop(name, None)
        row("Work", "Tool", "Time", "Sites/s", "Ours is faster", "Right", "Exact", "Largest process")
        row(*["---"] * 8)
        races = {
            "slow": ("100 slow sites", slow, None),
            "http": (f"{len(fast):,} sites, HTTP", fast, None),
            "https": (f"{len(fast):,} sites, HTTPS", fast, folder / "site.pem"),
        }
        for title, sites, cert in map(races.__getitem__, args.work):
            race(title, sites, folder, cert, args.only)


if __name__ == "__main__":
    main()
