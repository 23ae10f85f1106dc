"""Reads samples and labels from the arrays of NPY, NPZ or HDF5 files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.array_files import ERRORS, SUFFIXES, arrays_in
from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.signals import Signals
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.array_kinds import ArrayKind, kind_of
from workbench_core.backend.data.sources.array_names import (
    NamedArrays,
    files_of_arrays,
    find_arrays,
    samples_among,
)
from workbench_core.backend.data.sources.array_stores import InPlaceStore, store_of
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import ARRAY_OPTIONS, DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

MakeTargets = Callable[[np.ndarray, list[str] | None, Path], Targets]
"""Makes targets from the labels of all splits, the names of the classes if any, and the source."""

_INPUTS: dict[str, Callable[[], Inputs]] = {
    "features": FeatureRows,
    "signals": Signals,
    "images": Images,
}
_SLOW_CHUNK_ROWS = 16
_FEW_CLASSES = 20


def recognises(path: Path) -> bool:
    if path.is_dir():
        return len(files_of_arrays(path)) > 1 and not any(map(is_image_name, walk(path, "", [])))
    return path.suffix.lower() in SUFFIXES


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    listing = read_with(path, options, progress, _class_labels)
    classes = listing.targets.classes
    are_numbers = all(name.lstrip("-").isdecimal() for name in classes)
    if are_numbers and len(classes) > max(len(listing.store) / 3, _FEW_CLASSES):
        listing.looks_like = "regression"
        listing.warnings.append(
            f"The labels are {len(classes):,} different numbers for {len(listing.store):,} "
            "samples. If they are amounts, set task to regression."
        )
    return listing


def read_with(
    path: Path, options: DataOptions, progress: Progress, make_targets: MakeTargets
) -> Listing:
    progress(f"Reading {path.name}", 0, 0)
    with explained(path):
        found = find_arrays(path)
        _check_shapes(found, path)
        samples = [part.samples for part in found.splits]
        kind = kind_of(samples[0], options)
        store = store_of(samples, kind, path, options.first_rules, progress)
        labels = np.concatenate([_without_spare_axes(part.labels.whole()) for part in found.splits])
        names = found.classes.whole().astype(str).ravel().tolist() if found.classes else None
        targets = make_targets(labels, names, path)
    splits = [np.full(part.samples.shape[0], part.split, np.int8) for part in found.splits]
    listing = Listing(
        store,
        _INPUTS[kind.name](),
        targets,
        np.concatenate(splits),
        options_used=ARRAY_OPTIONS,
        layouts=[f"arrays of {kind.name} ({samples[0].dtype.name}) with their labels"],
        other_files=files_of_arrays(path),
    )
    _describe(listing, found, kind, path)
    if kind.name == "features" and samples[0].dtype.kind in "iu" and options.array_kind == "auto":
        listing.notes.append(
            "Whole numbers are standardised like any feature, unless the model starts with an "
            "embedding. If they are ids, such as tokens, set data.array_kind to ids."
        )
    return listing


def unlabelled_store(path: Path, options: DataOptions, progress: Progress) -> Store | None:
    """The samples of one file, which needs no labels. None if `path` is no file of arrays."""
    if not (path.is_file() and recognises(path)):
        return None
    with explained(path):
        arrays = arrays_in(path)
        samples = samples_among(arrays, path)
        if not samples or not all(array.shape and array.nbytes for array in samples):
            raise InputError(f"{path} has no samples. Put them in an array named x or images.")
        return store_of(samples, kind_of(samples[0], options), path, options.first_rules, progress)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BadSample as error:
        raise InputError(f"In {path}, {error}.") from None
    except MemoryError:
        raise InputError(
            f"{path} does not fit in memory. Save it without compression, so that it is read in "
            "place."
        ) from None
    except ERRORS as error:
        raise InputError(
            f"Cannot read the arrays of {path}: {first_line(error)}. Save them again, as plain "
            "numbers or text."
        ) from None


def _check_shapes(found: NamedArrays, path: Path) -> None:
    """Uses the headers alone, so that nothing is read from arrays that do not fit together."""
    first = found.splits[0].samples
    for split, samples, labels in found.splits:
        count = labels.shape[0] if labels.shape else 1
        if samples.shape[:1] != (count,) or not samples.nbytes:
            raise InputError(
                f"{path} has {SPLITS[split]} samples of shape {samples.shape} but {count} labels. "
                "Give one label for each sample."
            )
        if samples.shape[1:] != first.shape[1:]:
            raise InputError(
                f"{path} has {SPLITS[split]} samples of shape {samples.shape[1:]}, but training "
                f"samples of shape {first.shape[1:]}. Give them all one shape."
            )


def _describe(listing: Listing, found: NamedArrays, kind: ArrayKind, path: Path) -> None:
    if found.unused:
        names = list_names(found.unused, 12)
        listing.warnings.append(f"These arrays of {path} are not used: {names}.")
        listing.ignored.append(Ignored(what=names, reason="not named as samples with labels"))
    if kind.doubt:
        listing.warnings.append(kind.doubt)
    if not isinstance(listing.store, InPlaceStore):
        return
    listing.notes.append("The arrays are large, so they stay on disk and are read in place.")
    rows = found.splits[0].samples.rows_read_at_once
    if rows > _SLOW_CHUNK_ROWS:
        listing.warnings.append(
            f"Reading one sample of {path} decompresses {rows:,}, which is slow. Save it with one "
            "sample in each chunk, or without compression."
        )


def _without_spare_axes(labels: np.ndarray) -> np.ndarray:
    """Labels may come as a column, or with several axes of length 1."""
    return labels.reshape(len(labels)) if labels.size == len(labels) else labels


def _class_labels(labels: np.ndarray, names: list[str] | None, path: Path) -> ClassLabels:
    values, indices = np.unique(_one_for_each_sample(labels, path), return_inverse=True)
    distinct = ClassLabels.from_names(values.astype(str).tolist())
    classes = distinct.classes
    if names is not None and all(name.isdigit() for name in classes):
        if int(classes[-1]) >= len(names):
            raise InputError(
                f"{path} names {len(names)} classes, but has the label {classes[-1]}. Name every "
                "class, or number the labels from 0."
            )
        classes = [names[int(number)] for number in classes]
    return ClassLabels(classes, distinct.labels[indices])


def _one_for_each_sample(labels: np.ndarray, path: Path) -> np.ndarray:
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        if (labels.sum(axis=1) != 1).any():
            raise InputError(
                f"The labels of {path} give some samples several classes, or none. Set task to "
                "multilabel.",
                "task",
            )
        return labels.argmax(axis=1)
    are_floats = labels.dtype.kind == "f"
    if labels.ndim != 1 or (are_floats and not np.isfinite(labels).all()):
        raise InputError(f"The labels of {path} must be one whole number or name for each sample.")
    if are_floats and (labels % 1 != 0).any():
        raise InputError(
            f"The labels of {path} must be one whole number or name for each sample. If they are "
            "amounts, set task to regression.",
            "task",
        )
    return labels.astype(np.int64) if are_floats else labels
