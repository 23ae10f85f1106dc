"""Reads samples with a number to predict: from a table, from arrays, or from a folder of images."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.signals import Signals
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import arrays, beside, folders
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.data.targets.values import Values
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if arrays.recognises(path):
        return arrays.read_with(path, options, progress, _values_of_array)
    if path.is_dir() and options.name_pattern:
        return _read_file_names(path, options, progress)
    if path.is_dir() and beside.tables_in(path):
        return beside.read_tables(path, options, progress, _read_table)
    if not path.is_dir() and is_table(path):
        return _read_table(path, options, progress)
    raise InputError(
        f"{path} holds no numbers to predict. Name a CSV, TSV, xlsx or Parquet file, a folder with "
        "such a table beside its images, or arrays. If the images' names hold the numbers, set "
        "data.name_pattern."
    )


def _read_table(path: Path, options: DataOptions, progress: Progress) -> Listing:
    # A model that only predicts for images needs the reader, but should not import pyarrow.
    from workbench_core.backend.data.sources.table_values import read_values

    return read_values(path, options, progress)


def _read_file_names(path: Path, options: DataOptions, progress: Progress) -> Listing:
    """Reads the names as classes, each of which must then be a number."""
    listing = folders.read(path, options.model_copy(update={"layout": "file_names"}), progress)
    names = listing.targets.classes
    if words := [name for name in names if not re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", name)]:
        raise InputError(
            f"data.name_pattern finds '{words[0]}' in a file's name, which is not a number. Use a "
            "pattern such as ^([0-9]+)_",
            "data.name_pattern",
        )
    values = np.array(names, np.float64)[listing.targets.labels]
    return replace(
        listing,
        targets=Values("value", values),
        layouts=["images, with their values in their file names"],
        options_used=("name_pattern",),
    )


def _values_of_array(labels: np.ndarray, names: list[str] | None, path: Path) -> Values:
    if labels.ndim != 1 or labels.dtype.kind not in "biuf" or not np.isfinite(labels).all():
        raise InputError(f"The labels of {path} must be one finite number for each sample.")
    return Values("value", labels.astype(np.float64))


READER = Reader(
    read, (TableRows, FeatureRows, Images, Signals), read_unlabelled=arrays.unlabelled_store
)
