"""Builds the bundled release data from git clones of its public sources. See docs/versions.md."""

import argparse
import datetime
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from data.clones import Clone
from dropqueue.drupal.judge.advisories import Record, merge_records, tidy
from dropqueue.drupal.judge.releases import BUNDLED, Ranges, ReleaseData
from dropqueue.drupal.versions import branch_of, major_of, version_key

SOURCES = {
    "dates": "endoflife-date/release-data",
    "support": "endoflife-date/endoflife.date",
    "advisories": "DrupalSecurityTeam/drupal-advisory-database",
    "old_advisories": "FriendsOfPHP/security-advisories",
    "drupal6": "pressflow/7",
    "drupal7": "pantheon-systems/drops-7",
}


def release_dates(clone: Clone) -> dict[str, datetime.date]:
    versions = json.loads(clone.text("HEAD:releases/drupal.json"))["versions"]
    return {
        version: datetime.date.fromisoformat(versions[version]["date"])
        for version in sorted(versions, key=version_key)
        if major_of(version) >= 6
    }


def support_dates(clone: Clone, releases: dict[str, datetime.date]) -> dict[str, datetime.date | None]:
    ends: dict[str, datetime.date | None] = dict.fromkeys(map(branch_of, releases))
    # The source starts at 7 and 8.8. Drupal 6 ended with its last release; 8.0 to 8.4 were
    # covered until the next minor, and 8.5 to 8.7 until the one after that.
    ends["6"] = releases["6.38"]
    for minor in range(8):
        ends[f"8.{minor}"] = releases[f"8.{minor + (1 if minor < 5 else 2)}.0"]
    for cycle in clone.text("HEAD:products/drupal.md").split('- releaseCycle: "')[1:]:
        if end := re.search(r"^ +eol: (\d{4}-\d\d-\d\d)", cycle, re.MULTILINE):
            ends[cycle.partition('"')[0]] = datetime.date.fromisoformat(end[1])
    return ends


def changelog_advisories(changelog: str, major: int) -> dict[str, tuple[str, str]]:
    """The oldest entry that names an advisory is its fix; later ones only mend regressions."""
    fixes = {}
    for version, entry in re.findall(r"^Drupal (\S+?),? (.*?)(?=^Drupal |\Z)", changelog, re.M | re.S):
        if major_of(version) == major:
            for name in re.findall(r"\bSA-(?:CORE-)?\d{4}-\d{3}", entry):
                fixes[name] = (f"{major}.0", version)
    return fixes


def early_drupal8_advisories(clone: Clone) -> Iterator[tuple[str, tuple[str, str]]]:
    for text in files_under(clone, "drupal/core"):
        if link := re.search(r"drupal\.org/sa-(?:core-)?(\d{4}-\d{3})", text, re.IGNORECASE):
            for first, fixed in re.findall(r"'>=(8[\d.]+)', *'<([\d.]+)'", text.replace('"', "'")):
                yield f"SA-CORE-{link[1]}", (first, fixed)


def files_under(clone: Clone, folder: str) -> list[str]:
    paths = clone.git("ls-tree", "-r", "--name-only", "HEAD", folder).splitlines()
    return [clone.text(f"HEAD:{path}") for path in paths]


def all_advisories(clones: dict[str, Clone]) -> dict[str, Ranges]:
    known: dict[str, Ranges] = defaultdict(list)
    # No source lists this one. The only commit between 8.5.5 and 8.5.6 names it.
    known["SA-CORE-2018-005"].append(("8.0.0", "8.5.6"))
    for name, pair in early_drupal8_advisories(clones["old_advisories"]):
        known[name].append(pair)
    for major, last in ((6, "6.38"), (7, "7.103")):
        changelog = clones[f"drupal{major}"].text(f"refs/tags/{last}:CHANGELOG.txt")
        for name, pair in changelog_advisories(changelog, major).items():
            known[name].append(pair)
    records = files_under(clones["advisories"], "advisories/core")
    return merge_records(
        {name: tidy(ranges) for name, ranges in known.items()},
        [msgspec.json.decode(record, type=Record) for record in records],
    )


def build(clones: dict[str, Clone]) -> ReleaseData:
    releases = release_dates(clones["dates"])
    # The data is only as fresh as the older of the two sources that still change.
    date = min(clones["dates"].last_change(), clones["advisories"].last_change())
    return ReleaseData(
        date=date,
        fetched=datetime.datetime.combine(date, datetime.time(), datetime.UTC).timestamp(),
        sources=[f"github.com/{SOURCES[key]}, {clone.last_change()}" for key, clone in clones.items()],
        releases=releases,
        support_ends=support_dates(clones["support"], releases),
        advisories=all_advisories(clones),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for key, repository in SOURCES.items():
        option = "--" + key.replace("_", "-")
        parser.add_argument(option, type=Path, required=True, metavar="CLONE", help=f"of {repository}")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    options = parser.parse_args()
    data = build({key: Clone(getattr(options, key)) for key in SOURCES})
    # One entry a line, so that a rebuild gives a readable diff.
    options.output.write_bytes(re.sub(rb'(?<=[,{])(?="[^"]+":)', b"\n", data.to_json()) + b"\n")
    print(f"{len(data.releases)} releases and {len(data.advisories)} advisories, as of {data.date}")


if __name__ == "__main__":
    main()
