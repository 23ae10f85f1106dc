"""The experiment's data: listed, joined, split, and ready for a loader."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data import keyed, splits
from workbench_core.backend.data.generated import generated
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import (
    SPLITS,
    TEST,
    TRAIN,
    VAL,
    Listing,
    Progress,
    join,
    silent,
)
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.sources import download, pictures, table
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.sources import DOWNLOADS, GENERATED
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.user_code import split_reference

_AUTO_SIDE = 64


@dataclass(frozen=True)
class SplitDataset:
    options: DataOptions
    seed: int
    listing: Listing
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    shape: tuple[int, ...]
    """Of one sample as the model sees it: channels, height and width, or just features."""
    warnings: list[str]
    details: dict[str, Any] = field(default_factory=dict)
    """What else a model must know of the data, such as a vocabulary."""

    @property
    def targets(self) -> Targets | None:
        return self.listing.targets

    @property
    def store(self) -> Store:
        return self.listing.store

    @property
    def classes(self) -> list[str]:
        return self.listing.classes

    @property
    def labels(self) -> np.ndarray:
        return self.listing.labels

    @property
    def splits(self) -> dict[str, np.ndarray]:
        return dict(zip(SPLITS, (self.train, self.val, self.test), strict=True))

    def read(self, index: int, epoch: int = 0, at_least: int = 0) -> np.ndarray:
        """One sample at its own size. Raises `BadSample`."""
        if not (self.store.runs_user_code and self.options.worker_seeding):
            return self.store.read(int(index), self.shape[0], at_least)
        draw = keyed.uniform(np.array([index]), self.seed, keyed.USER, epoch)[0]
        with _seeded(int(draw * 2**32)):
            return self.store.read(int(index), self.shape[0], at_least)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.store.digest + repr((self.classes, self.shape)).encode())
        digest.update(self.targets.digest if self.targets else b"")
        for indices in (self.labels, self.train, self.val, self.test):
            digest.update(indices.astype("<i8").tobytes() + b"|")
        # A Dataset that draws from a generator of its own never repeats, and cannot be compared.
        if self.store.runs_user_code and (glimpse := self._glimpse()) == self._glimpse():
            digest.update(glimpse)
        return digest.hexdigest()

    def _glimpse(self) -> bytes:
        digest = hashlib.sha256()
        with _seeded(self.seed):
            for index in evenly_spaced(len(self.store), 64):
                with suppress(BadSample):
                    digest.update(self.store.read(index, self.shape[0]).tobytes())
        return digest.digest()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def dataset_of(experiment: Experiment, progress: Progress = silent) -> SplitDataset:
    return open_dataset(experiment.data, experiment.seed, progress, experiment.task)


def open_dataset(
    options: DataOptions, seed: int, progress: Progress = silent, task: str = "classification"
) -> SplitDataset:
    try:
        with _seeded(seed):
            parts = [read_source(source, options, progress, task) for source in options.sources]
            listing, shape = join(parts), _sample_shape(parts, options)
    except InputError as error:
        raise InputError(str(error), error.key or "data.source") from None
    if options.group_by and listing.groups is None:
        raise InputError("data.group_by needs every source to be a table.", "data.group_by")
    train, val, test = _split(listing, parts, options, seed)
    if not len(train):
        raise InputError("The data has no training samples. Add a train split.", "data.source")
    warnings = [*listing.warnings, *_split_warnings(listing, (train, val, test), options)]
    warnings += _idle_options(options, listing, task)
    if TASKS.get(task).family in ("boxes", "masks"):
        shape = (3, *shape[1:])  # torchvision's detectors take nothing else.
    details = listing.targets.settle(train, shape) if listing.targets else {}
    return SplitDataset(options, seed, listing, train, val, test, shape, warnings, details)


def read_source(
    source: str, options: DataOptions, progress: Progress, task: str = "classification"
) -> Listing:
    reader = TASKS.get(task).reader or "labelled"
    if source in DOWNLOADS and reader in ("labelled", "pictures"):
        listing = download.read(source.partition(":")[2], progress)
        return pictures.unlabelled(listing) if reader == "pictures" else listing
    path = bundled.datasets().get(source, Path(source))
    try:
        path = generated(source, progress) if source in GENERATED else path
        file = reference[0] if (reference := split_reference(source)) else path
        if not file.exists():
            usual = TASKS.get(task).data
            raise InputError(f"The data source {file} does not exist. Name a path, or {usual}.")
        return import_module(f"workbench_core.backend.data.sources.{reader}").read(
            path, options, progress
        )
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _split(
    listing: Listing, parts: list[Listing], options: DataOptions, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources with no validation split of their own give up a share of their training samples."""
    assigned, labels = listing.splits.copy(), listing.labels
    lacks_val = np.repeat([VAL not in p.splits for p in parts], [len(p.labels) for p in parts])
    pool = np.flatnonzero(lacks_val & (assigned == TRAIN))
    if options.validation and len(pool):
        if listing.groups is None:
            assigned[splits.hold_out(pool, labels, options.validation, seed)] = VAL
        else:
            groups = np.unique(listing.groups, return_inverse=True)[1]
            assigned[splits.hold_out_groups(pool, labels, groups, options.validation, seed)] = VAL
    train, val, test = (np.flatnonzero(assigned == split) for split in (TRAIN, VAL, TEST))
    if options.share < 1 and len(train):
        train = splits.take_share(train, labels, options.share, seed)
    return train, val, test


def _split_warnings(
    listing: Listing, parts: tuple[np.ndarray, ...], options: DataOptions
) -> Iterator[str]:
    if not len(parts[VAL]) and options.validation:
        yield "There is no validation split: the data has too little to spare any."
    for name, samples in zip(SPLITS, parts, strict=True) if listing.targets is None else ():
        counts = np.bincount(listing.labels[samples], minlength=len(listing.classes))
        missing = [f"'{listing.classes[index]}'" for index in np.flatnonzero(counts == 0)]
        if len(samples) and missing:
            more = f" and {len(missing) - 5} more" if missing[5:] else ""
            yield f"The {name} split has no samples of {', '.join(missing[:5])}{more}."
    if listing.groups is not None:
        train, *others = ({listing.groups[index] for index in samples} for samples in parts)
        if shared := sorted(train & set().union(*others)):
            yield (
                f"The table's own splits put {options.group_by} '{shared[0]}' in training and "
                f"outside it ({len(shared)} such groups)."
            )


def _idle_options(options: DataOptions, listing: Listing, task: str) -> Iterator[str]:
    has_table = any(table.recognises(Path(source)) for source in options.sources)
    has_table = (has_table or task == "regression") and task != "translation"
    idle = [] if has_table else ["label_column", "path_column", "ignore_columns", "decimal"]
    idle += ["image_size", "channels"] if listing.store.features else []
    idle += [] if task == "segmentation" else ["ignore_index"]
    idle += [] if task == "translation" else ["vocabulary", "max_tokens"]
    idle += ["channels"] if task in ("detection", "instances") and options.channels == 1 else []
    for name in idle:
        if getattr(options, name) != DataOptions.model_fields[name].default:
            yield f"data.{name} has no effect on this kind of data."


def _sample_shape(parts: list[Listing], options: DataOptions) -> tuple[int, ...]:
    seen: Counter[tuple[int, ...]] = Counter()
    for store in (part.store for part in parts):
        for index in evenly_spaced(len(store), 256):
            with suppress(BadSample):
                seen[store.header(index)] += 1
    if not seen:
        try:
            parts[0].store.header(0)
        except BadSample as error:
            raise InputError(f"No sample opens. {parts[0].store.name(0)}: {error}.") from None
    commonest = seen.most_common(1)[0][0]
    if parts[0].store.features:
        return commonest
    channels = max(shape[0] for shape in seen) if options.channels == "auto" else options.channels
    if options.image_size != "auto":
        return channels, options.image_size, options.image_size
    if len({shape[1:] for shape in seen}) > 1 or max(commonest[1:]) > _AUTO_SIDE:
        return channels, _AUTO_SIDE, _AUTO_SIDE
    return channels, *commonest[1:]
