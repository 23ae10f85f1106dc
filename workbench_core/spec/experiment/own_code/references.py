"""Reads references to the user's code: `file.py:Name` and `package.module:Name`.

A module of the user's own is turned into the path of its file when the experiment is read, so
that it is found again from any folder. Only a module of an installed library keeps its name.
"""

import os
import re
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import MODULE_REFERENCE
from workbench_core.spec.experiment.own_code.modules import (
    NEVER_HIDDEN,
    installed_folders,
    is_library,
    module_file,
)

_FILE_REFERENCE = re.compile(r"(.*\.py)(?::(\w*))?", re.DOTALL)


def split_reference(text: str) -> tuple[Path, str] | None:
    """The file and the name in a reference; the name may be empty. None for any other text.

    For a module that is not installed, the file is the module's name, as a relative path.
    """
    if match := _FILE_REFERENCE.fullmatch(text):
        return Path(match[1]), match[2] or ""
    if is_module_reference(text):
        module, _, name = text.partition(":")
        return _installed_file(module) or Path(module), name
    return None


def is_module_reference(text: str) -> bool:
    return re.fullmatch(MODULE_REFERENCE, text) is not None and not _FILE_REFERENCE.fullmatch(text)


def absolute(path: str, folder: Path | None, key: str) -> str:
    """Make a path absolute. A relative one starts at `folder`, or at the current folder."""
    if not path.strip() or "\0" in path:
        raise InputError(f"{key} holds {path!r}, which is no path. Name a file.", key)
    # Unlike the pathlib methods, these neither follow links nor raise on an unknown ~user.
    return os.path.abspath((folder or Path()) / os.path.expanduser(path))  # noqa: PTH100, PTH111


def absolute_reference(text: str, folder: Path | None, key: str) -> str:
    """The reference in a form that means the same in every folder."""
    if is_module_reference(text):
        module, _, name = text.partition(":")
        file = find_module(module, folder)
        return text if file is None or is_library(file) else f"{file}:{name}"
    if (reference := split_reference(text)) is None:
        raise InputError(
            f"{key} must name a class as file.py:Class or package.module:Class, not '{text}'.", key
        )
    return f"{absolute(str(reference[0]), folder, key)}:{reference[1]}"


def absolute_input(path: Path) -> Path:
    """An input to `predict`: a reference to a Dataset is made absolute, and a path is kept."""
    if os.path.lexists(path) or split_reference(str(path)) is None:
        return path
    return Path(absolute_reference(str(path), None, "INPUT"))


def plugin_file(text: str, folder: Path | None) -> str:
    """The file of an entry in `plugins`, which is a path, a module's name or a reference."""
    if match := _FILE_REFERENCE.fullmatch(text):
        return absolute(match[1], folder, "plugins")
    module = text.partition(":")[0]
    if is_module_reference(f"{module}:Name") and (file := find_module(module, folder)):
        return str(file)
    return absolute(text, folder, "plugins")


def find_module(module: str, folder: Path | None) -> Path | None:
    """A module's file: in `folder`, in the current folder, in `src` of either, or installed."""
    installed = _installed_file(module)
    if installed is not None and module.partition(".")[0] in NEVER_HIDDEN:
        return installed
    for start in (folder, None):
        for inner in (".", "src"):
            if file := module_file(Path(absolute(inner, start, "")), module):
                return file
    return installed


def _installed_file(module: str) -> Path | None:
    folders = installed_folders(module.partition(".")[0])
    return next(filter(None, (module_file(folder, module) for folder in folders)), None)
