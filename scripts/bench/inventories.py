"""Measures what inventories add to a scan: the same sites without them, and with a lock file each."""

import argparse
import json
import random
from pathlib import Path
from typing import Any

from bench.measuring import DROPQUEUE, Run, best_of, row, scratch
from demo_sites import serve
from dropqueue import ReleaseData
from tests.support.inventories import locked

PROJECTS, LIBRARIES, DIFFERENT_LOCKS = 60, 100, 200
# A real lock file has about 3 kB for each package, nearly all of it of no use to us.
_BALLAST: dict[str, Any] = {"require": {f"vendor/package-{number}": "^1.0 || ^2.0" for number in range(55)}}


def lock_file(chance: random.Random, names: list[str]) -> str:
    def version() -> str:
        return f"{chance.randint(1, 6)}.{chance.randint(0, 20)}.0"

    packages = [locked("core", "11.4.5", "drupal-core")]
    packages += [locked(name, version(), **_BALLAST) for name in chance.sample(names, PROJECTS)]
    packages += [locked(f"vendor/library-{n}", version(), "library", **_BALLAST) for n in range(LIBRARIES)]
    return json.dumps({"packages": packages}, indent=4)


def write_lists(folder: Path, base_url: str, sites: int) -> None:
    advised = sorted({one.project for one in ReleaseData.bundled().advisories.values()} - {"core"})
    # About a fifth of a real site's projects have ever had an advisory.
    names = advised[::4] + [f"module_{number}" for number in range(len(advised))]
    chance = random.Random(sites)
    for number in range(sites):
        path = folder / f"{number}.lock"
        if number < DIFFERENT_LOCKS:
            path.write_text(lock_file(chance, names))
        else:  # a link saves the disk, and is read like any other file
            path.hardlink_to(folder / f"{number % DIFFERENT_LOCKS}.lock")
    for name, heading in (("without", "Remark"), ("with", "Inventory")):
        lines = (f"{base_url}/site-{number}/drupal-11.4.5/,{number}.lock\n" for number in range(sites))
        (folder / f"{name}.csv").write_text(f"URL,{heading}\n" + "".join(lines))


def cell(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=2000)
    sites = parser.parse_args().sites
    with scratch() as folder, serve(log=False) as server:
        write_lists(folder, server.url, sites)
        print(f"{sites:,} sites; lock files of {(folder / '0.lock').stat().st_size // 1000} kB")
        row("Report", "Without inventories", "With")
        for format in ("table", "jsonl", "html"):
            scan = DROPQUEUE, "scan", "--format", format, "-f"
            row(format, *(cell(best_of(2, *scan, folder / f"{name}.csv")) for name in ("without", "with")))


if __name__ == "__main__":
    main()
