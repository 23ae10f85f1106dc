"""The reader of multi-label data: a table, a folder with tables beside its images, or arrays."""

from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import arrays, beside, labelled
from workbench_core.backend.data.targets.tags import TagSets
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import DEFAULT_TASK
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    listing = _read_source(path, options, progress)
    targets = listing.targets
    assert isinstance(targets, TagSets)
    if (targets.tags.sum(axis=1) == 1).all() and len(targets.classes) > 1:
        listing.looks_like = DEFAULT_TASK
    return listing


def _read_source(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if arrays.recognises(path):
        return arrays.read_with(path, options, progress, _tags_of_matrix)
    if path.is_dir() and beside.tables_in(path):
        return beside.read_tables(path, options, progress, _read_table)
    if not path.is_dir() and is_table(path):
        return _read_table(path, options, progress)
    raise InputError(
        f"{path} holds no tags. Name a table with a column of tags or with columns of 0 and 1, a "
        "folder that holds such a table, or arrays whose labels are a matrix of 0 and 1."
    )


def _read_table(path: Path, options: DataOptions, progress: Progress) -> Listing:
    from workbench_core.backend.data.sources.tags import table  # It imports pyarrow.

    return table.read(path, options, progress)


def _tags_of_matrix(labels: np.ndarray, names: list[str] | None, path: Path) -> TagSets:
    matrix = labels.reshape(len(labels), -1)
    are_numbers = matrix.dtype.kind in "biuf"
    if not are_numbers or not any(np.isin(matrix, (no, 1)).all() for no in (0, -1)):
        raise InputError(
            f"The labels of {path} are not all 0 or 1. Save them as a matrix of 0 and 1, with a "
            "row for each sample and a column for each label."
        )
    count = matrix.shape[1]
    if names is None:
        names = [str(number) for number in range(count)]
    if not len(names) == len(set(names)) == count:
        raise InputError(
            f"{path} has {count} columns of labels, and {len(set(names))} different names for "
            "them. Give each column a name of its own."
        )
    return TagSets(names, matrix == 1)


READER = Reader(read, labelled.READER.inputs)
