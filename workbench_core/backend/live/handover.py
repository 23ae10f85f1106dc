"""Writes a live object to a private file in the caller's process, and reads it in a child."""

import json
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

import cloudpickle
import torch

from workbench_core.backend.live import pickling
from workbench_core.backend.live.arguments import Argument
from workbench_core.backend.live.code_text import is_importable, own_file, stale_files, texts_of
from workbench_core.backend.live.digest import survey
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment import live

in_this_process: dict[str, Callable[[], object]] = {}
"""What gives a source's object in the caller's own process, where nothing needs unpickling."""


class Header(TypedDict):
    """What lies beside an object's pickle, as JSON."""

    path: list[str]
    """The caller's `sys.path`."""
    script: str | None
    """The file that the caller runs. A notebook has none."""
    record: live.LiveRecord


def save(argument: Argument, file: Path) -> Header:
    """Pickles the object, and returns its header, which is yet to be written."""
    try:
        with _copying_unimportable_modules(), file.open("wb") as stream:
            found = survey(argument.value)
            # torch.save writes a storage once, however many tensors are views of it.
            torch.save(argument.value, stream, pickling, pickle.HIGHEST_PROTOCOL)
    except OSError as error:
        raise InputError(
            f"Cannot write {argument.keyword}= to {file.parent}: {error.strerror or error}. "
            "Set TMPDIR to a folder that has room."
        ) from None
    except Exception as error:  # An object's own `__getstate__` may raise anything.
        raise InputError(
            f"{argument.keyword}= cannot be sent to the process that trains: "
            f"{first_line(error).rstrip('.')}. Pass a function that builds the object, or make "
            "such things as open files and locks only when they are first used."
        ) from None
    for stale in stale_files(found.definitions):
        warnings.warn(
            f"{stale} has changed since you imported it. Training uses the file as it is now, "
            "and not the code in memory. Import it again.",
            stacklevel=1,
        )
    record = live.LiveRecord(
        source=live.source_for(argument.name, found.digest),
        description=argument.description,
        code=texts_of(found.definitions),
        files=found.files,
    )
    return Header(
        path=[str(Path(folder).absolute()) for folder in sys.path],
        script=getattr(sys.modules["__main__"], "__file__", None),
        record=record,
    )


@contextmanager
def _copying_unimportable_modules() -> Iterator[None]:
    """Makes cloudpickle copy the code of modules that a child could not import by their names.

    Those are files that were loaded by their paths, or from a folder that has left `sys.path`.
    """
    registered = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    copied = [
        module
        for name, module in list(sys.modules.items())
        if own_file(module) and module.__name__ == name and name not in registered
        if not is_importable(module)
    ]
    for module in copied:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in copied:
            cloudpickle.unregister_pickle_by_value(module)


def write_header(file: Path, header: Header) -> None:
    file.with_suffix(".json").write_text(json.dumps(header), "utf-8")


def header_of(source: str) -> Header:
    return json.loads(_file_of(source).with_suffix(".json").read_text("utf-8"))


def load(source: str) -> object:
    """A new copy of the object, on the CPU. Raises `InputError` unless it was handed over."""
    if source in in_this_process:
        return in_this_process[source]()
    callers_path = header_of(source)["path"]
    sys.path[:] = dict.fromkeys([*callers_path, *map(os.fspath, sys.path)])
    try:
        return torch.load(_file_of(source), map_location="cpu", weights_only=False)
    except (Exception, SystemExit) as error:  # Unpickling imports the user's modules.
        raise InputError(
            f"{live.name_in(source)} cannot be rebuilt in the process that trains: "
            f"{type(error).__name__}: {first_line(error).rstrip('.')}. If its file has changed "
            "since you imported it, import it again."
        ) from None


def _file_of(source: str) -> Path:
    file = live.handed_over().get(source)
    if file is None:
        raise live.unavailable([source])
    return file
