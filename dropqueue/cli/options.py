"""Groups of options that commands share. Each group reaches the command as one argument."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dropqueue.batches.queue import Queue
from dropqueue.batches.reset import Token
from dropqueue.errors import DropqueueError
from dropqueue.inputs import JobList, read_jobs
from dropqueue.queue.connection import DEFAULT_URL
from dropqueue.worker.sweeper import LEASE, STRAY_AFTER

if TYPE_CHECKING:
    from dropqueue.drupal.judge.release_store import ReleaseStore

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
PORT = click.IntRange(0, 65535)


class Seconds(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "seconds"

    def __init__(self, least: float = 0.001) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(click.FLOAT.convert(value, param, ctx))
        if not self.least <= seconds <= 1e6:  # NaN too
            self.fail(f"{value} is not from {self.least:g} to 1,000,000 seconds.", param, ctx)
        return seconds


class Lines(click.types.StringParamType):
    """For an option that may be repeated: its variable holds a value a line, not a value a word."""

    envvar_list_splitter = "\n"


class _Option(click.Option):
    def get_error_hint(self, ctx: click.Context | None) -> str:
        return f"{self.opts[-1]} ({self.envvar})"


def option(*names: str, **settings: Any) -> Decorator:
    """An option that is also a DROPQUEUE_* variable."""
    long_name = next(name for name in names if name.startswith("--"))
    variable = "DROPQUEUE_" + long_name[2:].upper().replace("-", "_")
    return click.option(*names, cls=_Option, envvar=variable, show_default=True, **settings)


def group(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Adds `options` to a command, which gets `name=build(...)` in their place."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def wrapper(**values: Any) -> Any:
            own = {key: values.pop(key) for key in inspect.signature(build).parameters}
            return command(**values, **{name: build(**own)})

        decorated: Callable[..., Any] = wrapper
        for add in reversed(options):
            decorated = add(decorated)
        return decorated

    return decorate


def connection(name: str, connect: Callable[[str, str | None], Any]) -> Decorator:
    """The options that say where Redis is. The command gets `name=connect(url, password)`."""

    def build(redis_url: str, redis_password_file: Path | None) -> Any:
        secret = redis_password_file and redis_password_file.read_text("utf-8-sig", "replace").strip()
        return connect(redis_url, secret or None)

    return group(
        name,
        build,
        option("--redis-url", default=DEFAULT_URL, metavar="URL", help="redis://, rediss:// or unix://."),
        option("--redis-password-file", type=FILE, help="A secret to use as the URL's password."),
    )


queue = connection("queue", Queue)


@dataclass
class ListSource:
    arguments: tuple[str, ...]
    file: tuple[str, ...]
    column: str | None
    unique: bool

    def read(self) -> JobList:
        if len(self.file) > 1:
            raise DropqueueError("give one list at a time")
        jobs = read_jobs(self.arguments, next(iter(self.file), None), column=self.column, unique=self.unique)
        if len(self.arguments) == 1 and self.arguments[0].lower().endswith((".csv", ".tsv", ".txt", ".xlsx")):
            jobs.description += "; if that is a list, put -f before it" * ("://" not in self.arguments[0])
        return jobs


source = group(
    "source",
    ListSource,
    click.argument("arguments", nargs=-1, metavar="[JOB]..."),
    option(
        "-f",
        "--file",
        type=Lines(),
        multiple=True,
        metavar="FILE",
        help="A list: text, CSV or xlsx. - is standard input.",
    ),
    option("--column", help="The column with the jobs: its name, letter or number."),
    option("--unique", is_flag=True, help="Skip repeats."),
)

token = group(
    "token",
    lambda batch_token, batch_token_file: Token(batch_token, batch_token_file),
    option("--batch-token", help="Tells a restart of the monitor from a fresh start."),
    option("--batch-token-file", type=FILE, help="Where the monitor keeps a token of its own."),
)


@dataclass
class Recovery:
    lease: float
    stray_after: float
    health_file: Path | None


recovery = group(
    "recovery",
    Recovery,
    option("--lease", type=Seconds(1), default=LEASE, help="Silence after which a worker counts as dead."),
    option("--stray-after", type=Seconds(), default=STRAY_AFTER, help="When an unowned job is requeued."),
    option("--health-file", type=FILE, help="Touched every second or two, for a health check."),
)


@dataclass
class ReleaseSource:
    data_dir: Path | None
    offline: bool
    releases_url: str | None
    advisories_url: str | None

    @property
    def folder(self) -> Path:
        import platformdirs

        return self.data_dir or platformdirs.user_data_path("dropqueue")

    def store(self, queue: Queue | None = None) -> "ReleaseStore":
        from dropqueue.drupal.judge.release_store import ReleaseStore

        urls = {"releases_url": self.releases_url, "advisories_url": self.advisories_url}
        feeds = None if self.offline else {name: url for name, url in urls.items() if url}
        return ReleaseStore(self.folder, feeds, queue)


releases = group(
    "releases",
    ReleaseSource,
    option(
        "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="For scans and release data."
    ),
    option("--offline", is_flag=True, help="Contact nothing but Redis and the jobs' sites."),
    option("--releases-url", metavar="URL", help="In place of Drupal's release feed."),
    option("--advisories-url", metavar="URL", help="In place of OSV's query API."),
)
