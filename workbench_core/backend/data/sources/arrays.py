"""Reads samples and labels from the arrays of an NPZ or HDF5 file."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.listing import (
    SPLITS,
    TRAIN,
    Listing,
    Progress,
    index_classes,
    split_named,
)
from workbench_core.backend.data.sources.idx import MAX_BYTES
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions

_ROLES = {
    **dict.fromkeys(("x", "image", "images", "data", "inputs", "features", "arr0"), "samples"),
    **dict.fromkeys(("y", "label", "labels", "target", "targets", "arr1"), "labels"),
    **dict.fromkeys(("classes", "classnames", "labelnames", "targetnames"), "classes"),
}


_WORD_BREAK = r"[^a-z0-9]+|(?<=^[xy])(?=train|val|test)|(?:(?<=train)|(?<=test))(?=[xy]$)"


class _Array(NamedTuple):
    size: int
    """In bytes, from the header."""
    load: Callable[[], np.ndarray]


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".h5", ".hdf5", ".hdf")


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    progress(f"Reading {path.name}", 0, 0)
    try:
        with _open_npz(path) if path.suffix.lower() == ".npz" else _open_hdf5(path) as arrays:
            return _listing(path, arrays)
    except images.BadSample as error:
        raise InputError(f"In {path}, {error}.") from None
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read the arrays of {path}: {first_line(error)}. Save them again, as plain "
            "numbers or text."
        ) from None


@contextmanager
def _open_npz(path: Path) -> Iterator[dict[str, _Array]]:
    with zipfile.ZipFile(path) as archive:

        def load(name: str) -> np.ndarray:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        def size(name: str) -> int:
            with archive.open(name) as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                reader = getattr(np.lib.format, f"read_array_header_{1 if old else 2}_0")
                shape, _, dtype = reader(file)
            return int(math.prod(shape) * dtype.itemsize)

        names = [name for name in archive.namelist() if name.endswith(".npy")]
        yield {name[:-4]: _Array(size(name), partial(load, name)) for name in names}


@contextmanager
def _open_hdf5(path: Path) -> Iterator[dict[str, _Array]]:
    found = {}

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset):
            view = item.asstr() if h5py.check_string_dtype(item.dtype) else item
            found[name] = _Array(item.nbytes, lambda: np.asarray(view[()]))

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
        yield found


def _listing(path: Path, arrays: dict[str, _Array]) -> Listing:
    found: dict[tuple[int, str], _Array] = {}
    unused = []
    for name, array in arrays.items():
        words = [word for word in re.split(_WORD_BREAK, name.lower()) if word not in ("set", "")]
        split = next((s for s in map(split_named, words) if s is not None), TRAIN)
        if role := _ROLES.get("".join(word for word in words if split_named(word) is None)):
            if (split, role) in found:
                raise InputError(f"{path} has '{name}' and other {role} beside it. Keep one array.")
            found[split, role] = array
        else:
            unused.append(name)
    if (size := sum(array.size for array in found.values())) > MAX_BYTES:
        raise InputError(f"{path} holds {size / 2**30:.0f} GiB; the limit is 8. Use image files.")
    samples, labels, splits = [], [], []
    for split in sorted({TRAIN, *(split for split, role in found if role == "samples")}):
        if (split, "samples") not in found or (split, "labels") not in found:
            raise InputError(
                f"{path} needs {SPLITS[split]} samples and labels, in arrays named x and y, images "
                f"and labels, or x_train and y_train. It has: {', '.join(list(arrays)[:12])}."
            )
        samples.append(found[split, "samples"].load())
        labels.append(_labels(found[split, "labels"].load(), path))
        splits.append(np.full(len(labels[-1]), split, np.int8))
        if samples[-1].shape[:1] != labels[-1].shape or not len(labels[-1]):
            raise InputError(
                f"{path} has {SPLITS[split]} samples of shape {samples[-1].shape} but "
                f"{len(labels[-1])} labels. Give one label a sample."
            )
    classes, indices = index_classes(np.concatenate(labels).astype(str).tolist())
    if (TRAIN, "classes") in found and all(name.isdigit() for name in classes):
        names = found[TRAIN, "classes"].load().astype(str).ravel()
        if int(classes[-1]) >= len(names):
            raise InputError(f"{path} names {len(names)} classes, but has the label {classes[-1]}.")
        classes = [str(names[int(number)]) for number in classes]
    warnings = [f"These arrays of {path} are not used: {', '.join(unused[:12])}."] * bool(unused)
    store = ArrayStore(_as_samples(np.concatenate(samples), path, warnings), str(path))
    return Listing(store, classes, indices, np.concatenate(splits), warnings=warnings)


def _labels(labels: np.ndarray, path: Path) -> np.ndarray:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1 or (labels.dtype.kind == "f" and (labels != labels.round()).any()):
        raise InputError(f"The labels of {path} must be one whole number or name for each sample.")
    return labels.astype(np.int64) if labels.dtype.kind == "f" else labels


def _as_samples(samples: np.ndarray, path: Path, warnings: list[str]) -> np.ndarray:
    if samples.ndim > 2:
        if samples.dtype == np.uint16 and (top := samples.max()) < 2**14:
            if top < 256:
                samples = samples.astype(np.uint8)
            else:
                warnings.append(
                    f"The 16-bit pixels of {path} reach only {top:,} of 65,535, so few levels are "
                    "left in 8 bits. Save them as floats from 0 to 1."
                )
        return images.to_uint8(images.channels_last(samples))
    rows = samples.reshape(len(samples), -1).astype(np.float32)
    if len(broken := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise InputError(f"Row {broken[0]} of {path} is not finite. Fill in or remove such rows.")
    return rows
