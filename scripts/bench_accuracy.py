#!/usr/bin/env python3
"""Probes every release in git clones of Drupal, stock and hardened. See docs/accuracy.md."""

import argparse
import datetime
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import msgspec
from build_fingerprints import build
from clones import Release, find_releases
from demo.server import Request, Response, Server
from release_sites import answer

from dropqueue.drupal.fingerprints import Fingerprints, bundled
from dropqueue.drupal.probe import probe
from dropqueue.drupal.releases import ReleaseData
from dropqueue.drupal.verdict import judge, version_text
from dropqueue.drupal.versions import branch_of, major_of, version_key, within

TARGET_SHARE = 0.98
TARGET_MEAN_REQUESTS = {False: 4, True: 6}  # by whether the site is hardened
TARGET_MOST_REQUESTS = 14


@dataclass
class Trial:
    version: str
    row: dict[str, Any]
    paths: list[str]
    data: ReleaseData

    @property
    def wrong(self) -> bool:
        """The answer leaves the true release out, or names another major."""
        candidates, major = self.row["candidates"], self.row["major"]
        if self.version not in self.data.releases and self.row["or_newer"]:
            return bool(candidates) and version_key(self.version) < version_key(candidates[0])
        return (bool(candidates) and self.version not in candidates) or major not in (
            None,
            major_of(self.version),
        )

    @property
    def harmed(self) -> bool:
        at_risk = within(self.version, "8", "8.7.11") or self.version == "8.8.0"
        return at_risk and any("install.php" in path for path in self.paths)


def trial(
    release: Release,
    hardened: bool,
    table: Fingerprints,
    data: ReleaseData,
    patches: dict[str, Release] | None = None,
) -> Trial:
    """`patches` names the files that come from another release."""

    def handle(request: Request) -> Response:
        path = request.path[1:]
        return answer((patches or {}).get(path, release), path, hardened=hardened)

    with Server(handle) as server:
        finding = probe(server.url, fingerprints=table)
    return Trial(
        release.version, judge(finding, data), [request.path[1:] for request in server.requests], data
    )


def twins(releases: dict[str, Release]) -> dict[str, list[str]]:
    """For each release, those whose scripts and style sheets are all the same, by git's own object ids."""
    groups: dict[int, list[str]] = defaultdict(list)
    for version, release in releases.items():
        groups[hash(frozenset(release.static_files().items()))].append(version)
    group_of = {version: group for group in groups.values() for version in group}
    return {version: group_of[version] for version in releases}


def is_tight(trial: Trial, groups: dict[str, list[str]]) -> bool:
    """The candidates are the release's group, with an open end only if a branch ends in that group."""
    group = groups[trial.version]
    newest_of_branches = {branch_of(version): version for version in groups}.values()
    may_be_open = any(version in newest_of_branches for version in group)
    candidates = [version for version in trial.row["candidates"] if version in groups]
    return candidates == group and (may_be_open or not trial.row["or_newer"])


def measure(releases: dict[str, Release], data: ReleaseData) -> bool:
    groups, met = twins(releases), True
    print(f"{len(releases)} releases in {len(set(map(tuple, groups.values())))} groups with identical files")
    for hardened in (False, True):
        trials = [trial(release, hardened, bundled(), data) for release in releases.values()]
        if hardened:
            loose = [t for t in trials if not is_tight(t, groups)]
        else:
            loose = [t for t in trials if t.row["version"] != t.version]
        requests = [len(t.paths) for t in trials]
        good = len(trials) - len(loose)
        print(
            f"{'hardened' if hardened else 'stock'}: {good} ({good / len(trials):.1%}) "
            f"{'as tight as files allow' if hardened else 'exact'}; "
            f"requests: mean {mean(requests):.2f}, most {max(requests)}"
        )
        for one in loose:
            print(f"  {one.version} gave {version_text(one.row)}")
        met &= sound(trials) and good >= TARGET_SHARE * len(trials)
        met &= mean(requests) <= TARGET_MEAN_REQUESTS[hardened] and max(requests) <= TARGET_MOST_REQUESTS
    return met


def measure_stale_table(releases: dict[str, Release], data: ReleaseData, cut: datetime.date) -> bool:
    """Probes every release since `cut` with fingerprints from before it."""
    table = Fingerprints(build([release for release in releases.values() if release.date < cut]))
    later = [release for release in releases.values() if release.date >= cut]
    known = {version: date for version, date in data.releases.items() if version in table.bits}
    old_data = msgspec.structs.replace(data, date=cut, releases=known)
    met = True
    for name, hardened, dates in (
        ("stock", False, old_data),
        ("hardened, release data as old", True, old_data),
        ("hardened, release data refreshed", True, data),
    ):
        trials = [trial(release, hardened, table, dates) for release in later]
        exact = sum(t.row["version"] == t.version for t in trials)
        print(f"table from before {cut}, {name}: {len(trials)} later releases, {exact} exact")
        met &= sound(trials)
    return met


def measure_patched(releases: dict[str, Release], data: ReleaseData) -> None:
    """Swaps each file that a hardened site is asked for with its next different copy, as a backport does."""
    sites = misled = twin = 0
    for release in releases.values():
        later = [
            r
            for r in releases.values()
            if within(r.version, release.version, str(major_of(release.version) + 1))
        ]
        for path in trial(release, True, bundled(), data).paths:
            content = release.read(path) if path.endswith((".js", ".css")) else None
            source = content and next((r for r in later if r.read(path) not in (None, content)), None)
            if source:
                sites += 1
                if trial(release, True, bundled(), data, {path: source}).wrong:
                    misled += 1
                    files = source.static_files()
                    twin += files == release.static_files() | {path: files[path]}
    print(
        f"hardened, one file backported: {sites} sites, {misled} taken for a later release, "
        f"of which {twin} have all of its files"
    )


def sound(trials: list[Trial]) -> bool:
    faults = {
        "wrong": [t for t in trials if t.wrong],
        "without an answer": [t for t in trials if not t.row["candidates"]],
        "asked for install.php though at risk": [t for t in trials if t.harmed],
    }
    print("  " + ", ".join(f"{len(found)} {fault}" for fault, found in faults.items()))
    for fault, found in faults.items():
        for one in found:
            print(f"  {fault}: {one.version} gave {version_text(one.row)}: {'; '.join(one.row['evidence'])}")
    return not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+", help="as for build_fingerprints.py")
    parser.add_argument(
        "--table-before",
        type=datetime.date.fromisoformat,
        nargs="*",
        default=[datetime.date(2025, 1, 1)],
        metavar="DATE",
        help="also probe later releases with a table that ends here (default: 2025-01-01)",
    )
    options = parser.parse_args()
    releases, data = find_releases(options.clones), ReleaseData.bundled()
    met = [
        measure(releases, data),
        *(measure_stale_table(releases, data, cut) for cut in options.table_before),
    ]
    measure_patched(releases, data)
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
