"""The defaults that an admin sets for all users of an installation."""

import os
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError, suggest


@dataclass(frozen=True)
class SiteDefaults:
    """The contents of `etc/trickbench.toml`. What the file leaves out is empty."""

    runs: str = ""
    cache: str = ""
    """Both folders may hold ~ and variables, such as $USER."""
    theme: str = ""
    experiment: Mapping[str, Any] = field(default_factory=dict)
    """Keys that every template starts with."""


def site_file() -> Path:
    return Path(os.environ.get("TRICKBENCH_SITE") or Path(sys.prefix, "etc", "trickbench.toml"))


def site_defaults() -> SiteDefaults:
    path = site_file()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return SiteDefaults()
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the site defaults {path}: {error}. Fix the file.") from None
    known = [each.name for each in fields(SiteDefaults)]
    for key, value in table.items():
        if key not in known:
            raise InputError(f"{path}: Unknown key '{key}'. {suggest(key, known)}")
        if key == "experiment" and not isinstance(value, dict):
            raise InputError(f"{path}: experiment must be a table.")
        if key != "experiment" and not isinstance(value, str):
            raise InputError(f"{path}: {key} must be text.")
    if table.get("theme", "light") not in ("light", "dark"):
        raise InputError(f"{path}: theme must be 'light' or 'dark'.")
    return SiteDefaults(**table)
