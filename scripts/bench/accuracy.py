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

from data.build_fingerprints import build
from data.clones import Release, find_releases
from demo.server import Server
from dropqueue.drupal.detect.fingerprints import Fingerprints, bundled
from dropqueue.drupal.detect.probe import probe
from dropqueue.drupal.finding import Finding, Outcome
from dropqueue.drupal.judge.releases import ReleaseData
from dropqueue.drupal.judge.verdict import STATUSES, judge, version_text
from dropqueue.drupal.versions import branch_of, major_of, version_key, within
from tests.support.release_sites import answer
from tests.support.untidy_sites import KINDS, Case, Site, could_tell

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
        if major not in (None, major_of(self.version)):
            return True
        if self.version not in self.data.releases and self.row["or_newer"]:
            return bool(candidates) and version_key(self.version) < version_key(candidates[0])
        return bool(candidates) and self.version not in candidates

    @property
    def harmed(self) -> bool:
        at_risk = within(self.version, "8", "8.7.11") or self.version == "8.8.0"
        return at_risk and any("install.php" in path for path in self.paths)


def trial(release: Release, hardened: bool, table: Fingerprints, data: ReleaseData) -> Trial:
    return try_site(lambda path: answer(release, path, hardened=hardened), release, table, data)


def try_site(site: Site, release: Release, table: Fingerprints, data: ReleaseData) -> Trial:
    with Server(lambda request: site(request.path[1:])) as server:
        finding = probe(server.url, fingerprints=table)
    paths = [request.path[1:] for request in server.requests]
    return Trial(release.version, judge(finding, data), paths, data)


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


def measure_untidy(releases: dict[str, Release], data: ReleaseData) -> bool:
    ordered, cases = list(releases.values()), []
    for index, release in enumerate(ordered):
        later = [r for r in ordered[index + 1 :] if major_of(r.version) == major_of(release.version)]
        cases.append(Case(release, ordered[:index][::-1], later, trial(release, True, bundled(), data).paths))
    harmed = 0
    for kind in KINDS:
        sites = wrong = single = avoidable = flattered = 0
        for case in cases:
            truth = judge(Finding(Outcome.DRUPAL, releases=(case.release.version,)), data)["best_case"]
            for site in kind(case):
                one = try_site(site, case.release, bundled(), data)
                sites += 1
                harmed += one.harmed
                if one.wrong:
                    named = [releases[version] for version in one.row["candidates"] if version in releases]
                    wrong += 1
                    single += bool(one.row["version"])
                    avoidable += could_tell(site, case.release, named)
                    flattered += STATUSES.index(one.row["worst_case"]) < STATUSES.index(truth)
        print(
            f"{kind.__name__.replace('_', ' ')}: {sites} sites, {wrong} wrong, of which {single} name one "
            f"release, {avoidable} had a file that could tell and {flattered} got too good a status"
        )
    print(f"  {harmed} asked for install.php though at risk")
    return not harmed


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
        measure_untidy(releases, data),
    ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
