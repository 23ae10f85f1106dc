"""Sources that name a model's folder, such as `hf:./my-model`. Nothing here runs its code."""

import json
import os
import re
from pathlib import Path

from workbench_core.spec.catalog.providers import PROVIDERS, find_provider
from workbench_core.spec.experiment.own_code.references import absolute

CONFIG_FILE = "config.json"
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")
_CLASS_IN_FOLDER = re.compile(r"(?:[\w.-]+/[\w.-]+--)?(\w+)\.(\w+)")
"""A value of `auto_map`, such as `modeling.Net`. It may start with the name of a repository."""


def split_folder(source: str) -> tuple[str, str] | None:
    """The prefix, such as `hf:`, and the folder, if the source names one by its absolute path."""
    prefix, colon, name = source.partition(":")
    if prefix in PROVIDERS and PROVIDERS.get(prefix).takes_folders and _ABSOLUTE.match(name):
        return prefix + colon, name
    return None


def with_absolute_folder(source: str, start: Path | None, key: str) -> str:
    """The source in a form that means the same everywhere. A name on a hub stays as it is.

    A name is a folder if it is written as a path, or if that folder holds a model. Such a folder
    needs no prefix, unless its name is also that of a built-in model.
    """
    provider = find_provider(source)
    if provider is None and source.strip() and _holds_a_model(absolute(source, start, key)):
        provider = next(entry for entry in PROVIDERS if entry.takes_folders)
        source = f"{provider.name}:{source}"
    if provider is None or not provider.takes_folders or split_folder(source):
        return source
    name = source.partition(":")[2]
    folder = absolute(name, start, key)
    if name.startswith((".", "~")) or _holds_a_model(folder):
        return f"{provider.name}:{folder}"
    return source


def classes_in(folder: Path) -> dict[str, str]:
    """The model classes that the folder's own Python files define, as `file.py:Class`.

    Their keys are those of `auto_map` in its configuration, such as `AutoModelForCausalLM`.
    """
    try:
        listed = json.loads((folder / CONFIG_FILE).read_text("utf-8-sig"))["auto_map"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}  # Building the model explains a configuration that cannot be read.
    classes = {}
    for role, reference in listed:
        match = _CLASS_IN_FOLDER.fullmatch(str(reference))
        if match and role.startswith("AutoModelFor") and (folder / f"{match[1]}.py").is_file():
            classes[role] = f"{folder / match[1]}.py:{match[2]}"
    return classes


def files_in(folder: Path) -> list[Path]:
    """The files that a model is loaded from. Those in subfolders are not among them."""
    try:
        return sorted(file for file in folder.iterdir() if file.is_file() and file.name[0] != ".")
    except OSError:
        return []


def _holds_a_model(folder: str) -> bool:
    return os.path.isfile(Path(folder, CONFIG_FILE))  # noqa: PTH113 - it never raises
