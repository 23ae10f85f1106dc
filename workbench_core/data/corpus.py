"""The experiment's data: listed, joined, split, and ready for a loader."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from workbench_core.catalog import bundled
from workbench_core.catalog.sources import DOWNLOADS, SOURCES
from workbench_core.data import keyed, splits
from workbench_core.data.images import BadSample
from workbench_core.data.listing import SPLITS, TEST, TRAIN, VAL, Listing, Progress, join, silent
from workbench_core.data.order import evenly_spaced
from workbench_core.data.sources import download, table
from workbench_core.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.experiment.data_options import DataOptions
from workbench_core.experiment.user_code import split_reference

_AUTO_SIDE = 64


@dataclass(frozen=True)
class Corpus:
    options: DataOptions
    seed: int
    listing: Listing
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    shape: tuple[int, ...]
    """Of one sample as the model sees it: channels, height and width, or just features."""
    warnings: list[str]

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


def open_corpus(options: DataOptions, seed: int, progress: Progress = silent) -> Corpus:
    try:
        with _seeded(seed):
            parts = [read_source(source, options, progress) for source in options.sources]
            listing, shape = join(parts), _sample_shape(parts, options)
    except InputError as error:
        raise InputError(str(error), error.key or "data.source") from None
    if options.group_by and listing.groups is None:
        raise InputError("data.group_by needs every source to be a table.", "data.group_by")
    train, val, test = _split(listing, parts, options, seed)
    if not len(train):
        raise InputError("The data has no training samples. Add a train split.", "data.source")
    warnings = [*listing.warnings, *_split_warnings(listing, (train, val, test), options)]
    warnings += _idle_options(options, listing)
    return Corpus(options, seed, listing, train, val, test, shape, warnings)


def read_source(source: str, options: DataOptions, progress: Progress) -> Listing:
    if source in DOWNLOADS:
        return download.read(source.partition(":")[2], progress)
    path = bundled.datasets().get(source, Path(source))
    file = reference[0] if (reference := split_reference(source)) else path
    try:
        if not file.exists():
            names = ", ".join(bundled.datasets())
            raise InputError(f"The data source {file} does not exist. Name a path, or {names}.")
        for entry in SOURCES:
            if (reader := entry.load()).recognises(path):
                return reader.read(path, options, progress)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    kinds = "; ".join(entry.title for entry in SOURCES)
    raise InputError(f"{path} is not a kind of data that can be read. Use one of: {kinds}.")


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
    for name, samples in zip(SPLITS, parts, strict=True):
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


def _idle_options(options: DataOptions, listing: Listing) -> Iterator[str]:
    has_table = any(table.recognises(Path(source)) for source in options.sources)
    idle = [] if has_table else ["label_column", "path_column", "ignore_columns", "decimal"]
    idle += ["image_size", "channels"] if listing.store.features else []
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
