"""Stores arrays, texts and nested state in HDF5, each with a checksum. Nothing here unpickles.

Damage raises `ValueError` or one of h5py's errors, which `hdf5.reading` turns into a message.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

_BEST_COMPRESSION = 1100
"""Gzip cannot shrink anything more than 1,032 times."""
_LARGEST_SINGLE_CHUNK = 2**20
_NUMBERS_AND_BYTES = "biufcS"
"""The NumPy dtype kinds that an array may have."""


def write_array(group: h5py.Group, path: str, array: np.ndarray, compress: bool = False) -> None:
    if array.ndim == 0 or array.size == 0:  # HDF5 checksums only what it can split into chunks.
        group.create_dataset(path, data=array)
        return
    group.create_dataset(
        path,
        data=array,
        fletcher32=True,
        chunks=array.shape if array.nbytes <= _LARGEST_SINGLE_CHUNK else None,
        compression="gzip" if compress else None,
        compression_opts=1 if compress else None,
    )


def read_array(dataset: h5py.Dataset) -> np.ndarray:
    """Accepts only what `write_array` could have written, since a bad header may claim any size."""
    if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in _NUMBERS_AND_BYTES:
        raise ValueError(f"{dataset.name} is not an array")
    if dataset.ndim and dataset.size and not dataset.fletcher32:
        raise ValueError(f"{dataset.name} has no checksum")
    if dataset.nbytes > _BEST_COMPRESSION * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} claims more than it holds")
    return np.asarray(dataset[...])


def write_text(group: h5py.Group, name: str, text: str) -> None:
    # Fixed-length text stays out of HDF5's heap, where damage can hang a reader.
    encoded = text.encode("utf-8", "backslashreplace")
    dataset = group.create_dataset(name, (), h5py.string_dtype("utf-8", len(encoded)))
    dataset[()] = encoded
    dataset.attrs["crc32"] = zlib.crc32(encoded)


def read_text(dataset: h5py.Dataset) -> str:
    if not isinstance(dataset, h5py.Dataset) or dataset.shape != () or dataset.dtype.kind != "S":
        raise ValueError(f"{dataset.name} is not text")
    encoded = bytes(dataset[()])
    if dataset.attrs.get("crc32") != zlib.crc32(encoded):
        raise ValueError(f"{dataset.name} fails its checksum")
    return encoded.decode()


def write_tree(group: h5py.Group, tree: Mapping[str, object]) -> None:
    """Stores nested dicts, lists and tuples.

    Each array becomes a dataset. The nesting and all other values go into the JSON text
    `structure`.
    """

    def encode(value: object, path: str) -> object:
        if isinstance(value, np.ndarray):
            write_array(group, path, value)
            return {"array": path}
        if isinstance(value, dict):
            pairs = []  # A JSON object would turn integer keys into text.
            for key, item in value.items():
                pairs.append([key, encode(item, f"{path}/{key}".lstrip("/"))])
            return {"dict": pairs}
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return {kind: [encode(item, f"{path}/{index}") for index, item in enumerate(value)]}
        return value

    write_text(group, "structure", json.dumps(encode(tree, "")))


def read_tree(group: h5py.Group) -> dict[str, Any]:
    """Reads what `write_tree` stored."""

    def decode(value: Any) -> Any:
        match value:
            case {"array": path}:
                return read_array(group[path])
            case {"dict": pairs}:
                return {key: decode(item) for key, item in pairs}
            case {"list": items}:
                return [decode(item) for item in items]
            case {"tuple": items}:
                return tuple(decode(item) for item in items)
        return value

    return dict(decode(json.loads(read_text(group["structure"]))))
