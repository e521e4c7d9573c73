"""The options that name the jobs."""

from dataclasses import dataclass

import click

from dropqueue.cli.options import Lines, Settings, option, together
from dropqueue.errors import DropqueueError
from dropqueue.inputs import JobList, read_jobs


@dataclass
class ListSource(Settings):
    """Where the jobs come from. Each call of `read` reads the list afresh."""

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


list_options = together(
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
