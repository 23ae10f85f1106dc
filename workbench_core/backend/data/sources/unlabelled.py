"""Reads images for a task that needs no labels: any folder of them, or any labelled source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import cifar, folders, idx, labelled
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir() or idx.recognises(path) or cifar.recognises(path):
        return without_labels(labelled.read(path, options, progress))
    problems: list[SampleProblem] = []
    names = folders.images_below(path, problems, progress)
    splits = np.array([split_named(name.partition("/")[0]) or TRAIN for name in names], np.int8)
    if TRAIN not in splits:
        splits[:] = TRAIN
    store = FileStore(path, names)
    return Listing(store, Images(), SameImages(len(store)), splits, problems=problems)


def without_labels(listing: Listing) -> Listing:
    """The same images as their own targets. The warnings are dropped, being about the labels."""
    if not listing.inputs.are_images:
        raise InputError("This task needs images, but the data is rows of numbers. Name images.")
    return replace(listing, targets=SameImages(len(listing.store)), warnings=[])


READER = Reader(read, (Images,), from_download=without_labels)
