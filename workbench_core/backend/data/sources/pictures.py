"""Reads images for a task that needs no labels: any folder of them, or any labelled source."""

from pathlib import Path

from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    listing_of,
    split_named,
)
from workbench_core.backend.data.sources import cifar, folders, idx, labelled
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir() or idx.recognises(path) or cifar.recognises(path):
        return unlabelled(labelled.read(path, options, progress))
    problems: list[Problem] = []
    names = folders.images_below(path, problems, progress)
    splits = [split_named(name.partition("/")[0]) or TRAIN for name in names]
    if TRAIN not in splits:
        splits = [TRAIN] * len(names)
    return listing_of(FileStore(path, names), Targets(), splits, problems=problems)


def unlabelled(listing: Listing) -> Listing:
    if listing.store.features:
        raise InputError("This task needs images, and the data is rows of numbers. Name images.")
    kept = {"groups": listing.groups, "problems": listing.problems}
    return listing_of(listing.store, Targets(), listing.splits, **kept)
