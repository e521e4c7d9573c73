"""Jinja, set up so that text stays text and a page can run no script but its own."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from dropqueue.text import count, printable

_TEMPLATES = Path(__file__).with_name("templates")


def _finalize(value: object) -> object:
    if type(value) is int:
        return f"{value:,}"
    if type(value) is str and not value.isprintable():
        return "\n".join(map(printable, value.replace("\r\n", "\n").replace("\t", "    ").split("\n")))
    return "" if value is None else value


def _script_hash(script: str) -> Markup:
    return Markup(f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}")


def environment(*folders: Path) -> jinja2.Environment:
    """Templates come from `folders` and from the reports' own, which has the frame that all pages share."""
    loader = jinja2.FileSystemLoader([*folders, _TEMPLATES])
    jinja = jinja2.Environment(
        loader=loader,
        autoescape=True,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals["asset"] = lambda name: Markup(loader.get_source(jinja, name)[0])
    jinja.filters.update(count=count, script_hash=_script_hash)
    return jinja
