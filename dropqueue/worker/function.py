"""Runs a Python function for each job."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import msgspec

from dropqueue.errors import DropqueueError
from dropqueue.worker.runner import Attempt, Result, Runner

MAX_RESULT_BYTES = 16 << 20

_encode = msgspec.json.Encoder(enc_hook=str).encode


class Function(Runner):
    """Stores what `function(job)` returns, as JSON. An exception fails the job."""

    kind = "function"

    def __init__(self, function: Callable[[str], Any], timeout: float | None = None) -> None:
        self.function = function
        self.abandon_after = timeout

    def run(self, attempt: Attempt) -> Result:
        return self.result(self.function(attempt.job))

    def result(self, value: Any) -> Result:
        answer = _encode(value)
        if len(answer) > MAX_RESULT_BYTES:
            return self.failure(f"the result is larger than {MAX_RESULT_BYTES >> 20} MB")
        return Result(
            Function.kind, answer, "done" if value is None else answer[:2000].decode(errors="ignore")
        )


def load_function(path: Path, name: str) -> Callable[..., Any]:
    """Import a file as Python would run it, with its folder on the path."""
    if not path.is_file():
        raise DropqueueError(f"there is no file {path}")
    loader = SourceFileLoader("dropqueue_job", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    # Python closes a module's files at exit only if the module is alive then, and our threads may
    # outlive it while holding its globals.
    vars(module)["__module_itself__"] = module
    sys.path.insert(0, str(path.resolve().parent))
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise DropqueueError(f"cannot load {path}: {type(error).__name__}: {error}") from error
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise DropqueueError(f"{path} has no function {name}")
    if inspect.iscoroutinefunction(function):
        raise DropqueueError(f"{name} is async; wrap it in a plain function that calls asyncio.run")
    return function
