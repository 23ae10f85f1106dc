"""Reads a table of features, or of image files, with a number to predict for each row."""

from pathlib import Path

from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if path.is_dir() or not is_table(path):
        raise InputError(
            f"Regression reads a CSV, TSV, xlsx or Parquet file, and {path} is not one. Name one."
        )
    # A model that only predicts for images needs the reader, but should not import pyarrow.
    from workbench_core.backend.data.sources.table_values import read_values

    return read_values(path, options, progress)


READER = Reader(read, (TableRows, FeatureRows, Images))
