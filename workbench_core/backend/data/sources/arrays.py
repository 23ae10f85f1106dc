"""Reads samples and labels from the arrays of an NPZ or HDF5 file."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.idx import MAX_BYTES
from workbench_core.backend.data.splits import SPLITS, TRAIN, split_named
from workbench_core.backend.data.stores import ArrayStore, ImageArrayStore, Store
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_ROLES = {
    **dict.fromkeys(("x", "image", "images", "data", "inputs", "features", "arr0"), "samples"),
    **dict.fromkeys(("y", "label", "labels", "target", "targets", "arr1"), "labels"),
    **dict.fromkeys(("classes", "classnames", "labelnames", "targetnames"), "classes"),
}
"""What an array holds, by its name without punctuation and without the word for its split."""
_WORD_BREAK = r"[^a-z0-9]+|(?<=^[xy])(?=train|val|test)|(?:(?<=train)|(?<=test))(?=[xy]$)"
"""Where an array's name is split into words: at punctuation, and inside `xtrain` or `testy`."""
_MOST_NAMED = 12


class _Array(NamedTuple):
    """An array in the file that has not been read yet."""

    size: int
    """The number of bytes that its header announces."""
    load: Callable[[], np.ndarray]


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".h5", ".hdf5", ".hdf")


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    progress(f"Reading {path.name}", 0, 0)
    open_arrays = _open_npz if path.suffix.lower() == ".npz" else _open_hdf5
    try:
        with open_arrays(path) as arrays:
            return _listing(path, arrays)
    except BadSample as error:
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
                if np.lib.format.read_magic(file) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(file)
            return int(math.prod(shape) * dtype.itemsize)

        names = [name for name in archive.namelist() if name.endswith(".npy")]
        yield {name.removesuffix(".npy"): _Array(size(name), partial(load, name)) for name in names}


@contextmanager
def _open_hdf5(path: Path) -> Iterator[dict[str, _Array]]:
    found = {}

    def collect(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset):
            view = item.asstr() if h5py.check_string_dtype(item.dtype) else item
            found[name] = _Array(item.nbytes, lambda: np.asarray(view[()]))

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(collect)
        yield found


def _listing(path: Path, arrays: dict[str, _Array]) -> Listing:
    found, unused = _by_split_and_role(path, arrays)
    size = sum(array.size for array in found.values())
    if size > MAX_BYTES:
        raise InputError(f"{path} holds {size / 2**30:.0f} GiB; the limit is 8. Use image files.")
    samples, labels, splits = [], [], []
    for split in sorted({TRAIN, *(split for split, role in found if role == "samples")}):
        if (split, "samples") not in found or (split, "labels") not in found:
            raise InputError(
                f"{path} needs {SPLITS[split]} samples and labels, in arrays named x and y, images "
                f"and labels, or x_train and y_train. It has: {_some_names(arrays)}."
            )
        split_samples = found[split, "samples"].load()
        split_labels = _labels(found[split, "labels"].load(), path)
        if split_samples.shape[:1] != split_labels.shape or not len(split_labels):
            raise InputError(
                f"{path} has {SPLITS[split]} samples of shape {split_samples.shape} but "
                f"{len(split_labels)} labels. Give one label for each sample."
            )
        samples.append(split_samples)
        labels.append(split_labels)
        splits.append(np.full(len(split_labels), split, np.int8))

    targets = ClassLabels.from_names(np.concatenate(labels).astype(str).tolist())
    if (TRAIN, "classes") in found and all(name.isdigit() for name in targets.classes):
        targets = _with_names(targets, found[TRAIN, "classes"].load(), path)
    warnings = []
    if unused:
        warnings.append(f"These arrays of {path} are not used: {_some_names(unused)}.")
    store, inputs = _store(np.concatenate(samples), path, warnings)
    return Listing(store, inputs, targets, np.concatenate(splits), warnings=warnings)


def _some_names(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:_MOST_NAMED])


def _by_split_and_role(
    path: Path, arrays: dict[str, _Array]
) -> tuple[dict[tuple[int, str], _Array], list[str]]:
    """The arrays whose names are understood, and the names of the others."""
    found = {}
    unused = []
    for name, array in arrays.items():
        words = [word for word in re.split(_WORD_BREAK, name.lower()) if word not in ("set", "")]
        split = next((each for each in map(split_named, words) if each is not None), TRAIN)
        role = _ROLES.get("".join(word for word in words if split_named(word) is None))
        if role is None:
            unused.append(name)
        elif (split, role) in found:
            raise InputError(f"{path} has '{name}' and other {role} beside it. Keep one array.")
        else:
            found[split, role] = array
    return found, unused


def _labels(labels: np.ndarray, path: Path) -> np.ndarray:
    """One label for each sample, from that, from a column, or from one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    are_floats = labels.dtype.kind == "f"
    if labels.ndim != 1 or (are_floats and (labels != labels.round()).any()):
        raise InputError(f"The labels of {path} must be one whole number or name for each sample.")
    return labels.astype(np.int64) if are_floats else labels


def _with_names(numbered: ClassLabels, names: np.ndarray, path: Path) -> ClassLabels:
    names = names.astype(str).ravel()
    highest = numbered.classes[-1]
    if int(highest) >= len(names):
        raise InputError(
            f"{path} names {len(names)} classes, but has the label {highest}. Name every class."
        )
    return ClassLabels([str(names[int(number)]) for number in numbered.classes], numbered.labels)


def _store(samples: np.ndarray, path: Path, warnings: list[str]) -> tuple[Store, Inputs]:
    """An array of up to two axes holds rows of features, and any other holds images."""
    if samples.ndim > 2:
        return ImageArrayStore(_as_pixels(samples, path, warnings), str(path)), Images()
    rows = samples.reshape(len(samples), -1).astype(np.float32)
    not_finite = np.flatnonzero(~np.isfinite(rows).all(axis=1))
    if len(not_finite):
        raise InputError(
            f"Row {not_finite[0]} of {path} is not finite. Fill in or remove such rows."
        )
    return ArrayStore(rows, str(path)), FeatureRows()


def _as_pixels(samples: np.ndarray, path: Path, warnings: list[str]) -> np.ndarray:
    if samples.dtype == np.uint16:
        brightest = samples.max()
        if brightest < 256:
            samples = samples.astype(np.uint8)
        elif brightest < 2**14:
            warnings.append(
                f"The 16-bit pixels of {path} reach only {brightest:,} of 65,535, so few levels "
                "are left in 8 bits. Save them as floats from 0 to 1."
            )
    return images.to_uint8(images.channels_last(samples))
