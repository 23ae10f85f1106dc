"""Reads images for a task that needs no labels: any folder of them, or any labelled source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import arrays, cifar, idx, labelled
from workbench_core.backend.data.sources.folder_names import split_meant
from workbench_core.backend.data.sources.image_files import images_below
from workbench_core.backend.data.sources.other_tasks import annotated_for
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir() or any(source.recognises(path) for source in (idx, cifar, arrays)):
        return without_labels(labelled.read(path, options, progress))
    problems: list[SampleProblem] = []
    names = images_below(path, problems, progress)
    split_in = split_named if options.first_rules else split_meant
    tops = [name.partition("/")[0] if "/" in name else "" for name in names]
    split_of = {top: split_in(top) or TRAIN for top in set(tops)}
    splits = np.array([split_of[top] for top in tops], np.int8)
    if TRAIN not in splits:
        splits[:] = TRAIN
    listing = Listing(
        FileStore(path, names),
        Images(),
        SameImages(len(names)),
        splits,
        problems=problems,
        layouts=["images at any depth, without labels"],
    )
    if "segmentation" in annotated_for(path):
        listing.looks_like = "segmentation"
        listing.warnings.append(
            f"{path} seems to hold masks, which are taken as images too. Name the folder of the "
            "images alone as the source."
        )
    return listing


def without_labels(listing: Listing) -> Listing:
    """The same images as their own targets. The warnings are dropped, being about the labels."""
    if not listing.inputs.are_images:
        raise InputError("This task needs images, but the data is rows of numbers. Name images.")
    return replace(listing, targets=SameImages(len(listing.store)), warnings=[], looks_like=None)


READER = Reader(
    read, (Images,), from_download=without_labels, read_unlabelled=arrays.unlabelled_store
)
