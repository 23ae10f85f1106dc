"""Maps records and checkpoints to plain HDF5, and back. Nothing here unpickles."""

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
from workbench_core.store.summary import summary_of

FORMAT_VERSION = 1
_REQUIRED_FACTS = ("experiment", "status", "environment", "plan", "progress", "tricks")
_WEIGHT_GROUPS = ("checkpoints", "weights", "models")
_ALWAYS_THERE = ("metrics", "histograms", "images", "memory", "checkpoints")
_BEST_PACKING = 1100
"""Gzip cannot shrink anything more than 1,032 times."""
_DAMAGE = (
    OSError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
    OverflowError,
    MemoryError,
    AttributeError,
)


@contextmanager
def reading(path: Path) -> Iterator[h5py.File]:
    """Open a run or checkpoint file. Damage met inside the block becomes an `InputError`."""
    try:
        path.open("rb").close()
    except FileNotFoundError:
        raise InputError(f"There is no run file {path}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a run file.") from None
    try:
        # Files are never changed in place, so HDF5's own locks would only get in the way.
        with h5py.File(path, "r", locking=False) as file:
            version = file.attrs.get("format_version")
            if not isinstance(version, np.integer) or version < 1:
                raise InputError(f"{path} is HDF5, but not a Trickbench run. Check the path.")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} comes from a newer Trickbench (run format {version}; this one reads "
                    f"up to {FORMAT_VERSION}). Upgrade Trickbench to open it."
                )
            yield file
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged or is not a run file ({first_line(error)}). It has been left "
            "as it is; restore it from a copy."
        ) from None


def write_contents(file: h5py.File, contents: RunContents, session: str | None) -> None:
    """`session` names the journal that continues this file, if any does."""
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs["status"] = contents.facts["status"]
    if session:
        file.attrs["session"] = np.bytes_(session)
    for group in _ALWAYS_THERE:
        file.create_group(group)
    for name, value in (contents.facts | {"summary": summary_of(contents)}).items():
        replace_fact(file, name, value)
    for name, table in contents.tables.items():
        for column, values in table.columns().items():
            _write_array(
                file, f"{name}/{column}", values, compress=values.ndim > 1 or name == "splits"
            )
        file[name].attrs["columns"] = len(table.columns())


def replace_fact(file: h5py.File, name: str, value: Any) -> None:
    file.pop(name, None)
    _write_text(file, name, value if name == "experiment" else json.dumps(value, indent=1))


def read_session(file: h5py.File) -> str | None:
    session = bytes(file.attrs.get("session", b"")).decode()
    if not re.fullmatch("[0-9a-f]*", session):
        raise ValueError("its session is not a name")
    return session or None


def read_fact(file: h5py.File, name: str) -> Any:
    text = _read_text(file[name])
    return text if name == "experiment" else json.loads(text)


def peek_summary(path: Path) -> Any:
    """None on any doubt, which `reading` then explains.

    By h5py's low-level calls, which open a thousand runs in a third of the time.
    """

    def number(owner: Any, name: bytes) -> int:
        attribute = h5py.h5a.open(owner, name)
        attribute.read(value := np.empty(attribute.shape, np.int64))
        return int(value.item())

    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_file_locking(False, ignore_when_disabled=False)
    with suppress(*_DAMAGE):  # The file closes as its handles are dropped.
        file = h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access)
        dataset = h5py.h5d.open(file, b"summary")
        kind = dataset.get_type()
        if kind.is_variable_str() or dataset.shape != ():
            return None
        text = np.empty((), f"S{kind.get_size()}")
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, text, kind)
        version, checksum = number(file, b"format_version"), number(dataset, b"crc32")
        if 1 <= version <= FORMAT_VERSION and zlib.crc32(text.item()) == checksum:
            return json.loads(text.item())
    return None


def read_records(file: h5py.File) -> list[Record]:
    records: list[Record] = [Fact(name, read_fact(file, name)) for name in _REQUIRED_FACTS]
    for name in file:
        if name not in (*_REQUIRED_FACTS, *_WEIGHT_GROUPS):
            if isinstance(item := file[name], h5py.Dataset):
                records.append(Fact(name, read_fact(file, name)))
            else:
                records.extend(_read_tables(item))
    return records


def read_some(file: h5py.File, facts: list[str], tables: list[str]) -> list[Record]:
    """Those of them that are there."""
    records: list[Record] = [Fact(name, read_fact(file, name)) for name in facts if name in file]
    return records + [rows for name in tables if name in file for rows in _read_tables(file[name])]


def _read_tables(group: h5py.Group) -> Iterator[Rows]:
    items = {name: group[name] for name, _ in group.items()}  # items() alone hides damage.
    columns = {n: read_array(item) for n, item in items.items() if isinstance(item, h5py.Dataset)}
    if len(columns) < group.attrs.get("columns", 0):
        raise ValueError(f"{group.name} lacks a column")
    if columns:
        if any(len(column) != len(columns["step"]) for column in columns.values()):
            raise ValueError(f"the columns of {group.name} differ in length")
        yield Rows(group.name.lstrip("/"), columns)
    for name, item in items.items():
        if name not in columns:
            yield from _read_tables(item)


def write_tree(group: h5py.Group, tree: dict[str, Any]) -> None:
    """Store nested dicts and lists: arrays as datasets, all the rest as JSON in `structure`."""

    def place(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            _write_array(group, path, value)
            return {"array": path}
        if isinstance(value, dict):  # As pairs, since JSON would turn integer keys into text.
            return {"dict": [[k, place(v, f"{path}/{k}".lstrip("/"))] for k, v in value.items()]}
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return {kind: [place(item, f"{path}/{i}") for i, item in enumerate(value)]}
        return value

    _write_text(group, "structure", json.dumps(place(tree, "")))


def read_tree(group: h5py.Group) -> dict[str, Any]:
    def fetch(value: Any) -> Any:
        match value:
            case {"array": path}:
                return read_array(group[path])
            case {"dict": pairs}:
                return {key: fetch(item) for key, item in pairs}
            case {"list": items}:
                return [fetch(item) for item in items]
            case {"tuple": items}:
                return tuple(fetch(item) for item in items)
        return value

    return dict(fetch(json.loads(_read_text(group["structure"]))))


def read_array(dataset: h5py.Dataset) -> np.ndarray:
    """Only what `_write_array` could have left: a header may claim any size."""
    if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biufcS":
        raise ValueError(f"{dataset.name} is not an array")
    if dataset.ndim and dataset.size and not dataset.fletcher32:
        raise ValueError(f"{dataset.name} has no checksum")
    if dataset.nbytes > _BEST_PACKING * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} claims more than it holds")
    return np.asarray(dataset[...])


def _write_array(group: h5py.Group, path: str, array: np.ndarray, compress: bool = False) -> None:
    checked = bool(array.ndim and array.size)  # HDF5 checksums only what it can chunk.
    packing = {"compression": "gzip", "compression_opts": 1} if compress and checked else {}
    whole = checked and array.nbytes <= 2**20
    group.create_dataset(
        path, data=array, fletcher32=checked, chunks=array.shape if whole else None, **packing
    )


def _write_text(group: h5py.Group, name: str, text: str) -> None:
    # Fixed-length text stays out of HDF5's heap, where damage can hang a reader.
    encoded = text.encode("utf-8", "backslashreplace")
    dataset = group.create_dataset(name, (), h5py.string_dtype("utf-8", len(encoded)))
    dataset[()] = encoded
    dataset.attrs["crc32"] = zlib.crc32(encoded)


def _read_text(dataset: h5py.Dataset) -> str:
    if not isinstance(dataset, h5py.Dataset) or dataset.shape != () or dataset.dtype.kind != "S":
        raise ValueError(f"{dataset.name} is not text")
    encoded = bytes(dataset[()])
    if dataset.attrs.get("crc32") != zlib.crc32(encoded):
        raise ValueError(f"{dataset.name} fails its checksum")
    return encoded.decode()
