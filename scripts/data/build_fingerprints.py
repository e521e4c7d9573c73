"""Builds the table of file digests from git clones of Drupal. See docs/versions.md."""

import argparse
import datetime
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import msgspec

from data.clones import Release, find_releases
from dropqueue.drupal.detect.fingerprints import ABSENT, BUNDLED, Stored, digest
from dropqueue.drupal.detect.site import MAIN_SCRIPTS
from dropqueue.drupal.versions import NO_END, branch_of, major_of, next_release, version_key
from dropqueue.fetch import PAGE_LIMIT

# Files kept for each pair of similar releases, so that one denied, deleted or patched file is no loss.
SPARES = 3
# No branch has had a release after a year of silence.
SILENCE = datetime.timedelta(days=365)
# Majors that still get minor releases get them in the same season.
SEASON = datetime.timedelta(days=90)


@dataclass
class Candidate:
    path: str
    digests: list[str]  # for each release
    kilobytes: int

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    def rank(self) -> tuple[bool, bool, int, int, str]:
        """Best first: no source file that a deployment may strip, small, often changed."""
        is_source = bool(re.search(r"\.(?:es6|pcss)\.|/src/|/translations/|/lang/", self.path))
        weight = len(set(self.digests)) * (2 if self.folder.endswith("misc") else 1)
        return self.kilobytes > 100, is_source, -weight, self.kilobytes, self.path


def read_files(releases: list[Release]) -> list[Candidate]:
    blobs: dict[str, tuple[str, int]] = {}
    digests: dict[str, list[str]] = defaultdict(lambda: [ABSENT] * len(releases))
    sizes: dict[str, set[int]] = defaultdict(set)
    for index, release in enumerate(releases):
        for path, blob in release.static_files().items():
            if blob not in blobs:
                content = release.clone.read(blob)
                if content is None:
                    raise SystemExit(f"{release.clone.path} lacks {path} of {release.version}")
                blobs[blob] = digest(content), len(content)
            digests[path][index], size = blobs[blob]
            sizes[path].add(size)
    # An empty file cannot be told from an empty reply.
    usable = (path for path in digests if min(sizes[path]) > 0 and max(sizes[path]) < PAGE_LIMIT)
    return sorted((Candidate(p, digests[p], max(sizes[p]) // 1024 + 1) for p in usable), key=Candidate.rank)


def choose_files(files: list[Candidate], versions: list[str]) -> list[Candidate]:
    """Enough of `files` to tell apart every two releases that all of them can."""
    chosen = {file.path for file in files if file.path in MAIN_SCRIPTS}

    def separate(one: int, other: int) -> None:
        differing = [file for file in files if file.digests[one] != file.digests[other]]
        differing.sort(key=lambda file: ABSENT in (file.digests[one], file.digests[other]))
        # A style sheet too, for sites whose scripts are minified.
        sheets = [file for file in differing if file.path.endswith(".css")]
        for file in differing[:SPARES] + sheets[:1]:
            chosen.add(file.path)
            # A missing file counts only beside one that is served.
            for index in (one, other):
                if file.digests[index] == ABSENT:
                    near = (f.path for f in files if f.folder == file.folder and f.digests[index] != ABSENT)
                    chosen.add(next(near, file.path))

    for one, other in pairwise(range(len(versions))):
        separate(one, other)
    while True:
        kept = [file for file in files if file.path in chosen]
        groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index in range(len(versions)):
            groups[tuple(file.digests[index] for file in kept)].append(index)
        for group in groups.values():
            for one, other in pairwise(group):
                separate(one, other)
        if len(chosen) == len(kept):
            return kept


def frontier(releases: list[Release]) -> Iterator[tuple[str, str, str]]:
    """The newest release of each line that may go on, with the range that its successors would be in."""
    today = max(release.date for release in releases)
    branches = [list(group) for _, group in groupby(releases, lambda release: branch_of(release.version))]
    last_minor = max(branch[0].date for branch in branches)
    newest_of_major = {major_of(release.version): release for release in releases}
    for opener, newest in ((branch[0], branch[-1]) for branch in branches):
        version = newest.version
        major, minor, *_ = version_key(version)
        if major == 7:  # vendors go on releasing it
            yield version, next_release(version), "8"
        elif major >= 8 and today - newest.date <= SILENCE:
            yield version, next_release(version), f"{major}.{minor + 1}.0"
            if newest is newest_of_major[major] and last_minor - opener.date <= SEASON:
                yield version, f"{major}.{minor + 1}.0", str(major + 1)
    yield releases[-1].version, f"{major_of(releases[-1].version) + 1}.0.0", NO_END


def build(releases: list[Release]) -> Stored:
    versions = [release.version for release in releases]
    files = {}
    for file in choose_files(read_files(releases), versions):
        before = [ABSENT, *file.digests]
        changes = (f"{index}:{name}" for index, name in enumerate(file.digests) if name != before[index])
        files[file.path] = " ".join([str(file.kilobytes), *changes])
    date = max(release.date for release in releases)
    return Stored(date=date, releases=versions, frontier=list(frontier(releases)), files=files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "clones", type=Path, nargs="+", help="drupal/core, pressflow/7, pantheon-systems/drops-7"
    )
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    options = parser.parse_args()
    table = build(list(find_releases(options.clones).values()))
    options.output.write_bytes(msgspec.json.format(msgspec.json.encode(table), indent=1) + b"\n")
    print(f"{len(table.files)} files of {len(table.releases)} releases, up to {table.date}")


if __name__ == "__main__":
    main()
