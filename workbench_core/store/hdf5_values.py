"""Stores arrays, texts and nested state in HDF5, each with a checksum. Nothing here unpickles.

Damage raises `ValueError` or one of h5py's errors, which `hdf5.reading` turns into a message.

A checkpoint holds thousands of small arrays, and training waits while it is written. So arrays go
through h5py's low-level calls, which save a third of the time.
"""

import json
import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5o, h5p, h5s, h5t, h5z

_BEST_COMPRESSION = 1100
"""Gzip cannot shrink anything more than 1,032 times."""
_LARGEST_SINGLE_CHUNK = 2**20
_NUMBERS_AND_BYTES = "biufcS"
"""The NumPy dtype kinds that an array may have."""


def text_column(texts: Iterable[str]) -> np.ndarray:
    """Texts as a column of a run's table. What UTF-8 cannot hold is written as an escape."""
    return np.array([text.encode("utf-8", "backslashreplace") for text in texts])


def write_array(group: h5py.Group, path: str, array: np.ndarray, compress: bool = False) -> None:
    if array.nbytes > _LARGEST_SINGLE_CHUNK:
        compression = {"compression": "gzip", "compression_opts": 1} if compress else {}
        group.create_dataset(path, data=array, fletcher32=True, **compression)
        return
    settings = h5p.create(h5p.DATASET_CREATE)
    settings.set_obj_track_times(False)
    if array.ndim and array.size:  # HDF5 checksums only what it can split into chunks.
        settings.set_chunk(array.shape)
        if compress:
            settings.set_deflate(1)
        settings.set_fletcher32()
    link = h5p.create(h5p.LINK_CREATE)
    link.set_create_intermediate_group(True)
    link.set_char_encoding(h5t.CSET_UTF8)
    element_type = h5t.py_create(array.dtype, logical=True)
    space = h5s.create_simple(array.shape)
    dataset = h5d.create(group.id, path.encode(), element_type, space, dcpl=settings, lcpl=link)
    dataset.write(h5s.ALL, h5s.ALL, np.asarray(array, order="C"))


def read_array(group: h5py.Group, path: str) -> np.ndarray:
    """Accepts only what `write_array` could have written, since a bad header may claim any size."""
    dataset = h5o.open(group.id, path.encode())
    if not isinstance(dataset, h5d.DatasetID) or dataset.dtype.kind not in _NUMBERS_AND_BYTES:
        raise ValueError(f"{group[path].name} is not an array")
    shape, dtype = dataset.shape, dataset.dtype
    size = math.prod(shape)
    if shape and size and not dataset.get_create_plist().get_filter_by_id(h5z.FILTER_FLETCHER32):
        raise ValueError(f"{group[path].name} has no checksum")
    if size * dtype.itemsize > _BEST_COMPRESSION * dataset.get_storage_size():
        raise ValueError(f"{group[path].name} claims more than it holds")
    array = np.zeros(shape, dtype)
    dataset.read(h5s.ALL, h5s.ALL, array)
    return array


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
                return read_array(group, path)
            case {"dict": pairs}:
                return {key: decode(item) for key, item in pairs}
            case {"list": items}:
                return [decode(item) for item in items]
            case {"tuple": items}:
                return tuple(decode(item) for item in items)
        return value

    return dict(decode(json.loads(read_text(group["structure"]))))
