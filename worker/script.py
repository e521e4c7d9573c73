#!/usr/bin/env python3
"""The job: find which Drupal version a URL runs, and how outdated that is.

The worker calls `run(job)` in its threads and stores what it returns. Edit it, or replace this
file with an executable that has no such function, and so gets the job as its one argument.
"""

from typing import Any

import click

from dropqueue import Finding, cli, judge, probe
from dropqueue.cli.releases import ReleaseSource, release_options
from dropqueue.cli.working import ProbeOptions, probe_options
from dropqueue.drupal.judge.verdict import summary
from dropqueue.text import mask_job, printable


def run(job: str, **settings: Any) -> Finding:
    return probe(job, **settings)


@click.command(help="Probe one site, without a queue.")
@click.argument("url")
@probe_options
@release_options
def main(url: str, **options: Any) -> int:
    store = ReleaseSource.of(options).store().keep_fresh()
    shown = printable(mask_job(url))
    print(f"Start processing {shown}", flush=True)
    finding = run(url, **ProbeOptions.of(options).keywords())
    print(f"Finish processing {shown}: {printable(summary(judge(finding, store.latest())))}")
    return int(finding.outcome in ("unreachable", "invalid"))


if __name__ == "__main__":
    cli.run(main)
