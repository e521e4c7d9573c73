"""Argument parsing and wiring. A command imports the slow libraries only when it runs."""

import sys
from pathlib import Path
from typing import NoReturn

import click

from dropqueue.errors import DropqueueError
from dropqueue.log import log_to_stderr
from dropqueue.text import printable

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def run(command: click.Command) -> NoReturn:
    """Run a command. Errors take one line and exit with 2, which leaves 1 for --fail-on."""
    log_to_stderr()
    command.context_settings.update(SETTINGS)
    try:
        if sys.stdout is None:
            raise DropqueueError("standard output is closed")
        sys.exit(command.main(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        sys.exit(0)
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        message = error.format_message()
    except (DropqueueError, OSError) as error:
        message = str(error)
    except RuntimeError as error:
        if "new thread" not in str(error):
            raise
        message = "the system lets this process start no more threads"
    click.echo(f"{Path(sys.argv[0]).name}: {printable(message)}", err=True)
    sys.exit(2)


def main() -> NoReturn:
    from dropqueue.cli import add, batches, diff, follow, releases, reporting, scan, tasks, watch, worker

    commands = [scan.scan, add.add, worker.worker, follow.status, reporting.report, diff.diff]
    commands += [watch.watch, watch.history]
    commands += [batches.retry, batches.batches, batches.resume, batches.reset, releases.update, tasks.task]
    about = (
        "Find which of your sites run Drupal, which version, and how outdated each is.\n\n"
        "Every option is also a variable: --redis-url is DROPQUEUE_REDIS_URL."
    )
    run(click.version_option(package_name="dropqueue")(click.Group("dropqueue", commands, help=about)))
