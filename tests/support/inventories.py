"""Writes the inventories of made-up sites."""

import json
from pathlib import Path
from typing import Any


def locked(name: str, version: str, type: str = "drupal-module", **more: Any) -> dict[str, Any]:
    return {"name": name if "/" in name else f"drupal/{name}", "version": version, "type": type, **more}


def write_lock(path: Path, core: str, **modules: str) -> Path:
    packages = [locked("core", core, "drupal-core"), *(locked(*module) for module in modules.items())]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"packages": packages, "packages-dev": []}))
    return path
