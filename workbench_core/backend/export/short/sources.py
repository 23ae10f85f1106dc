"""Chooses how the short script reads its samples.

It reads the user's own files in the ordinary way only where that is seen to give the samples,
the targets and the splits of the run. Anything else it reads from a file that is written for it.
"""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import JsonValue
from torchvision.datasets.folder import IMG_EXTENSIONS, find_classes, has_file_allowed_extension

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.script import can_decode, lists_files
from workbench_core.backend.data.sources import idx
from workbench_core.backend.data.splits import TEST, TRAIN, VAL
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.backend.data.targets.values import Values
from workbench_core.backend.export.rendering import render
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.sources import DOWNLOADS, GENERATED

_MOST_ROWS = 100_000
"""A longer table is slow to read with the module `csv`, so the script gets its rows as arrays."""


@dataclass(frozen=True)
class Reading:
    """One way of reading the split named `split` from `path`."""

    lines: Snippet
    """They make `samples`, with the axes in the model's order, and `targets`."""
    source: Path | None = None
    """The user's data. If it is None, the script reads the file that is written for it."""
    from_files: bool = False
    """Whether `samples` is a list of image files, and not a tensor."""
    is_fitted: bool = False
    """Whether images have the model's size and framing already."""
    has_val_samples: bool = False
    """Whether validation images that have a size of their own come fitted to it already."""
    returns_dataset: bool = False
    """Whether the lines return a whole Dataset, made with `transform`, and make nothing else."""
    extras: dict[str, JsonValue] = field(default_factory=dict)
    note: str = ""


def choose_reading(
    preprocessing: Preprocessing, targets: Snippet, check_files: bool, resizes_validation: bool
) -> Reading:
    """`targets` takes the targets of `rows` out of the `arrays` that are written for a script.

    With `check_files`, each image is opened to see whether `ImageFolder` would fail on it.
    """
    dataset = preprocessing.dataset
    source, *others = dataset.options.sources
    # A script must keep working when Trickbench, with its own data and its cache, is gone.
    is_ours = source in {*bundled.datasets(), *GENERATED, *DOWNLOADS}
    if lists_files(dataset):
        found = None if others or is_ours else _image_folder(dataset, check_files)
        return found or Reading(render("short/read/file_list"), from_files=True)
    if not others and not is_ours and isinstance(dataset.store, ArrayStore):
        for attempt in _ORDINARY_READINGS:
            if found := attempt(dataset, dataset.store.array, Path(source).absolute()):
                return found
    return _copy(preprocessing, targets, is_ours, resizes_validation)


def _splits(dataset: SplitDataset) -> dict[str, np.ndarray]:
    return {"train": dataset.train, "val": dataset.validated}


def _rows(dataset: SplitDataset) -> dict[str, JsonValue]:
    return {name: rows.tolist() for name, rows in _splits(dataset).items()}


def _has_model_size(dataset: SplitDataset) -> bool:
    inputs = dataset.inputs
    if not isinstance(inputs, Images):
        return True
    return set(inputs.own_sizes) == {inputs.shape[1:]} and inputs.crop_share == 1


def _keeps_pixels(dataset: SplitDataset, stored: np.ndarray) -> bool:
    """Whether the stored samples need no conversion of their type or their channels."""
    inputs = dataset.inputs
    if not isinstance(inputs, Images):
        return stored.dtype == np.float32
    return inputs.conversion.keeps(stored.dtype) and stored.shape[3] == inputs.shape[0]


def _copy(
    preprocessing: Preprocessing, targets: Snippet, is_ours: bool, has_val_samples: bool
) -> Reading:
    """Reads what `write_samples` writes, which resizes the images in two cases."""
    dataset = preprocessing.dataset
    inputs = dataset.inputs
    is_resized = not dataset.targets.one_class_each and preprocessing.augmentation.crop is None
    has_mixed_sizes = isinstance(inputs, Images) and len(inputs.own_sizes) > 1
    note = "It reads a copy of the samples, as the run prepared them, and not their source."
    return Reading(
        render(
            "short/read/copy",
            are_images=inputs.are_images,
            targets=targets,
            has_val_samples=has_val_samples,
        ),
        has_val_samples=has_val_samples,
        is_fitted=is_resized or has_mixed_sizes or _has_model_size(dataset),
        note="" if is_ours else note,
    )


def _image_folder(dataset: SplitDataset, check_files: bool) -> Reading | None:
    files: dict[str, list[Path]] = {}
    roots: dict[str, Path] = {}
    for split, rows in _splits(dataset).items():
        if not len(rows):
            continue
        files[split] = [Path(str(dataset.store.file(row))).absolute() for row in rows]
        root = roots[split] = files[split][0].parent.parent
        try:
            classes, _ = find_classes(root)
        except OSError:  # The files lie in the source itself, whose parent is not ours to list.
            return None
        for file, label in zip(files[split], dataset.labels[rows], strict=True):
            if label >= len(classes) or file.parent != root / classes[label]:
                return None
        if check_files and not all(can_decode(dataset, row) for row in rows):
            return None
    train_root = roots["train"]
    if all(root == train_root for root in roots.values()):
        names: dict[str, JsonValue] = {
            split: [file.relative_to(train_root).as_posix() for file in files[split]]
            for split in files
        }
        lines = render("short/read/image_folder", folders=None)
        return Reading(lines, train_root, from_files=True, returns_dataset=True, extras=names)
    if roots["val"].parent != train_root.parent:
        return None
    if any(_found_by_image_folder(roots[split]) != set(files[split]) for split in files):
        return None
    folders = {split: root.name for split, root in roots.items()}
    lines = render("short/read/image_folder", folders=folders)
    return Reading(lines, train_root.parent, from_files=True, returns_dataset=True)


def _found_by_image_folder(root: Path) -> set[Path]:
    found: set[Path] = set()
    for name in find_classes(root)[0]:
        for folder, _, names in os.walk(root / name, followlinks=True):
            images = (each for each in names if has_file_allowed_extension(each, IMG_EXTENSIONS))
            found.update(Path(folder, each) for each in images)
    return found


def _idx_files(dataset: SplitDataset, stored: np.ndarray, path: Path) -> Reading | None:
    if not (idx.recognises(path) and dataset.targets.one_class_each):
        return None
    if not _keeps_pixels(dataset, stored):
        return None
    files = idx.find_files(path)
    own_splits = dataset.listing.splits
    names = {}
    rows = {}
    is_whole = True
    for split, wanted in _splits(dataset).items():
        if not len(wanted):
            continue
        own = next(
            (each for each in (TRAIN, VAL, TEST) if (own_splits[wanted] == each).all()), None
        )
        if own is None:
            return None
        in_file = np.flatnonzero(own_splits == own)
        pair = files[own, "images"], files[own, "labels"]
        if not np.array_equal(idx.read_array(pair[1], 1), dataset.labels[in_file]):
            return None
        names[split] = tuple(file.name for file in pair)
        rows[split] = (wanted - in_file[0]).tolist()
        is_whole &= len(wanted) == len(in_file)
    zipped = {_is_gzipped(path / name) for pair in names.values() for name in pair}
    if len(zipped) > 1:
        return None
    lines = render(
        "short/read/idx", names=names, zipped=zipped.pop(), size=stored.shape[1:3], whole=is_whole
    )
    return Reading(lines, path, is_fitted=_has_model_size(dataset), extras={} if is_whole else rows)


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _npz_arrays(dataset: SplitDataset, stored: np.ndarray, path: Path) -> Reading | None:
    if path.suffix != ".npz" or not dataset.targets.one_class_each:
        return None
    if not _keeps_pixels(dataset, stored):
        return None
    samples_key = labels_key = None
    with np.load(path) as arrays:
        for key in arrays:
            try:
                array = arrays[key]
            except ValueError:  # It holds Python objects.
                continue
            if array.dtype.kind not in "biuf":
                continue
            if np.array_equal(array, dataset.labels):
                labels_key = key
            elif array.size == stored.size and np.array_equal(
                array.reshape(stored.shape).astype(stored.dtype), stored
            ):
                samples_key = key
    if samples_key is None or labels_key is None:
        return None
    lines = render(
        "short/read/npz",
        samples_key=samples_key,
        labels_key=labels_key,
        shape=(-1, *stored.shape[1:]),
        dtype=stored.dtype.name,
        are_images=dataset.inputs.are_images,
    )
    return Reading(lines, path, is_fitted=_has_model_size(dataset), extras=_rows(dataset))


def _csv_table(dataset: SplitDataset, stored: np.ndarray, path: Path) -> Reading | None:
    """A table with a header, whose features are all plain numbers."""
    targets, features = dataset.targets, dataset.inputs.columns
    labels = [column.name for column in dataset.listing.columns if column.role == "label"]
    if path.suffix != ".csv" or len(labels) != 1 or len(stored) > _MOST_ROWS:
        return None
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        samples = np.array([[float(row[name]) for name in features] for row in rows], np.float32)
        cells = [row[labels[0]] for row in rows]
        if isinstance(targets, Values):
            same_targets = np.array_equal([float(cell) for cell in cells], targets.values)
        else:
            names = [targets.class_name(row) for row in range(len(stored))]
            same_targets = targets.one_class_each and cells == names
    except (ValueError, KeyError, TypeError, csv.Error):  # It needs more than plain reading.
        return None
    if not same_targets or not np.array_equal(samples, stored):
        return None
    lines = render(
        "short/read/table",
        features=features,
        label=labels[0],
        classes=dataset.classes,
        scaling=dataset.details.get("target"),
    )
    return Reading(lines, path, extras=_rows(dataset))


_ORDINARY_READINGS: tuple[Callable[[SplitDataset, np.ndarray, Path], Reading | None], ...] = (
    _idx_files,
    _npz_arrays,
    _csv_table,
)
"""Each takes the samples that the run holds in memory, and gives None unless it reads the same."""
