"""The layout of a run file: where its facts and tables go. `docs/run-file.md` describes it."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.records import Fact, Record, Rows
from workbench_core.store.contents import RunContents
from workbench_core.store.hdf5_values import read_array, read_text, write_array, write_text
from workbench_core.store.summary import Summary, parse_summary, summary_of

FORMAT_VERSION = 1
_REQUIRED_FACTS = ("experiment", "status", "environment", "plan", "progress", "tricks")
_WEIGHT_GROUPS = ("checkpoints", "weights", "models")
_GROUPS_IN_EVERY_FILE = ("metrics", "histograms", "images", "memory", "checkpoints")
_DAMAGE_ERRORS = (
    OSError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
    OverflowError,
    MemoryError,
    AttributeError,
)
"""What h5py, NumPy and our own checks raise on a damaged file."""


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Opens a run or checkpoint file. Damage met inside the block becomes an `InputError`."""
    try:
        path.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"There is no run file {path}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a run file.") from None
    try:
        # Files are never changed in place, so HDF5's own locks would only get in the way.
        with h5py.File(path, "r", locking=False) as file:
            _check_version(file, path)
            yield file
    except _DAMAGE_ERRORS as error:
        raise InputError(
            f"{path} is damaged or is not a run file ({first_line(error)}). It has been left "
            "as it is; restore it from a copy."
        ) from None


def _check_version(file: h5py.File, path: Path) -> None:
    version = file.attrs.get("format_version")
    if not isinstance(version, np.integer) or version < 1:
        raise InputError(f"{path} is HDF5, but not a Trickbench run. Check the path.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} comes from a newer Trickbench (run format {version}; this one reads "
            f"up to {FORMAT_VERSION}). Upgrade Trickbench to open it."
        )


def write_contents(file: h5py.File, contents: RunContents, session: str | None) -> None:
    """Writes all facts and tables. `session` names the journal that continues the file, if any."""
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs["status"] = contents.facts["status"]
    if session:
        file.attrs["session"] = np.bytes_(session)
    for group in _GROUPS_IN_EVERY_FILE:
        file.create_group(group)
    facts = contents.facts | {"summary": summary_of(contents)}
    for name, value in facts.items():
        replace_fact(file, name, value)
    for name, table in contents.tables.items():
        columns = table.columns()
        for column, values in columns.items():
            compress = values.ndim > 1 or "sample" in columns
            write_array(file, f"{name}/{column}", values, compress)
        file[name].attrs["columns"] = len(columns)


def replace_fact(file: h5py.File, name: str, value: object) -> None:
    """Writes a fact as JSON. Only the experiment is stored as it is, being TOML text."""
    file.pop(name, None)
    write_text(file, name, str(value) if name == "experiment" else json.dumps(value, indent=1))


def read_fact(file: h5py.File, name: str) -> Fact:
    text = read_text(file[name])
    return Fact(name, text if name == "experiment" else json.loads(text))


def read_session(file: h5py.File) -> str | None:
    """The name of the journal that continues this file, or None if the file is complete."""
    session = bytes(file.attrs.get("session", b"")).decode()
    if not re.fullmatch("[0-9a-f]*", session):  # It becomes part of a path.
        raise ValueError("its session is not a name")
    return session or None


def read_records(file: h5py.File) -> list[Record]:
    """All facts and tables, without the weights."""
    records: list[Record] = [read_fact(file, name) for name in _REQUIRED_FACTS]
    for name in file:
        if name in _REQUIRED_FACTS or name in _WEIGHT_GROUPS:
            continue
        item = file[name]
        if isinstance(item, h5py.Dataset):
            records.append(read_fact(file, name))
        else:
            records.extend(_read_tables(item))
    return records


def read_selected(file: h5py.File, facts: list[str], tables: list[str]) -> list[Record]:
    """The named facts and tables. Those that the file lacks are left out."""
    records: list[Record] = [read_fact(file, name) for name in facts if name in file]
    for name in tables:
        if name in file:
            records.extend(_read_tables(file[name]))
    return records


def table_names(group: h5py.Group) -> list[str]:
    """The paths of the tables below a group, however deep they lie."""
    names = []
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            if "columns" in item.attrs:
                names.append(name)
            if len(item) > item.attrs.get("columns", 0):
                names.extend(f"{name}/{inner}" for inner in table_names(item))
    return names


def _read_tables(group: h5py.Group) -> Iterator[Rows]:
    """The table that the group's own datasets form, and then those in the groups below it."""
    columns = {}
    subgroups = []
    for name in group:
        if h5py.h5o.get_info(group.id, name.encode()).type == h5py.h5o.TYPE_GROUP:
            subgroups.append(group[name])
        else:
            columns[name] = read_array(group, name)
    if len(columns) < group.attrs.get("columns", 0):
        raise ValueError(f"{group.name} lacks a column")
    if columns:
        if any(len(column) != len(columns["step"]) for column in columns.values()):
            raise ValueError(f"the columns of {group.name} differ in length")
        yield Rows(group.name.lstrip("/"), columns)
    for subgroup in subgroups:
        yield from _read_tables(subgroup)


def peek_summary(path: Path) -> tuple[Summary, str] | None:
    """The summary and the experiment's text. None on any problem, which `reading` can explain.

    It uses h5py's low-level calls, which open a thousand runs in a third of the time.
    """
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_file_locking(False, ignore_when_disabled=False)
    with suppress(*_DAMAGE_ERRORS):  # The file closes as its handles are dropped.
        file = h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access)
        if 1 <= _integer_attribute(file, b"format_version") <= FORMAT_VERSION:
            summary = parse_summary(_peek_text(file, b"summary"))
            return summary, _peek_text(file, b"experiment").decode()
    return None


def _peek_text(file: Any, name: bytes) -> bytes:
    dataset = h5py.h5d.open(file, name)
    text_type = dataset.get_type()
    if text_type.is_variable_str() or dataset.shape != ():
        raise ValueError(f"{name!r} is not text")
    text = np.empty((), f"S{text_type.get_size()}")
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, text, text_type)
    if zlib.crc32(text.item()) != _integer_attribute(dataset, b"crc32"):
        raise ValueError(f"{name!r} fails its checksum")
    return text.item()


def _integer_attribute(owner: Any, name: bytes) -> int:
    attribute = h5py.h5a.open(owner, name)
    value = np.empty(attribute.shape, np.int64)
    attribute.read(value)
    return int(value.item())
