"""The experiment's data, split and ready for a loader."""

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench_core.catalog import bundled
from workbench_core.catalog.sources import SOURCES
from workbench_core.data import keyed
from workbench_core.data.images import BadSample
from workbench_core.data.listing import TEST, TRAIN, VAL, Listing, Progress, Store, silent
from workbench_core.errors import InputError
from workbench_core.experiment.sections import DataOptions

_AUTO_SIDE = 64


@dataclass(frozen=True)
class Corpus:
    store: Store
    classes: list[str]
    labels: np.ndarray
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    shape: tuple[int, ...]
    """Of one sample as the model sees it: channels, height, width."""
    warnings: list[str]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.store.digest() + repr((self.classes, self.shape)).encode())
        for indices in (self.labels, self.train, self.val, self.test):
            digest.update(indices.astype("<i8").tobytes() + b"|")
        return digest.hexdigest()


def open_corpus(options: DataOptions, seed: int, progress: Progress = silent) -> Corpus:
    try:
        listing = _read(options.source, progress)
    except InputError as error:
        raise InputError(str(error), error.key or "data.source") from None
    splits = listing.splits.copy()
    if VAL not in splits:
        splits[_held_out(listing, options.validation, seed)] = VAL
    train, val, test = (np.flatnonzero(splits == split) for split in (TRAIN, VAL, TEST))
    warnings = list(listing.warnings)
    if not len(val) and options.validation:
        warnings.append("There is no validation split: no class has enough samples to spare one.")
    shape = _sample_shape(listing.store, options)
    labels = listing.labels.astype(np.int64)
    return Corpus(listing.store, listing.classes, labels, train, val, test, shape, warnings)


def _read(source: str, progress: Progress) -> Listing:
    path = bundled.datasets().get(source, Path(source))
    try:
        if not path.exists():
            names = ", ".join(bundled.datasets())
            raise InputError(f"The data source {path} does not exist. Name a path, or {names}.")
        for entry in SOURCES:
            if (reader := entry.load()).recognises(path):
                return reader.read(path, progress)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    kinds = "; ".join(entry.title for entry in SOURCES)
    raise InputError(f"{path} is not a kind of data that can be read. Use one of: {kinds}.")


def _held_out(listing: Listing, share: float, seed: int) -> np.ndarray:
    """The same share of each class, leaving each at least one training sample."""
    pool = keyed.shuffled(np.flatnonzero(listing.splits == TRAIN), seed, keyed.SPLIT)
    pool = pool[np.argsort(listing.labels[pool], kind="stable")]
    classes = np.split(pool, np.flatnonzero(np.diff(listing.labels[pool])) + 1)
    counts = [min(max(round(share * len(c)), share > 0), len(c) - 1) for c in classes]
    return np.concatenate([c[:count] for c, count in zip(classes, counts, strict=True)])


def _sample_shape(store: Store, options: DataOptions) -> tuple[int, ...]:
    seen: Counter[tuple[int, int, int]] = Counter()
    for index in np.unique(np.linspace(0, len(store) - 1, 256).astype(int)):
        with suppress(BadSample):
            seen[store.header(int(index))] += 1
    if not seen:
        raise InputError(f"None of the images opens, such as {store.name(0)}.", "data.source")
    channels = max(c for c, _, _ in seen) if options.channels == "auto" else options.channels
    if options.image_size != "auto":
        return channels, options.image_size, options.image_size
    (_, height, width), _ = seen.most_common(1)[0]
    if len({shape[1:] for shape in seen}) > 1 or max(height, width) > _AUTO_SIDE:
        height = width = _AUTO_SIDE
    return channels, height, width
