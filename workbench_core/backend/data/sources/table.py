"""Reads a table of image files, or of features, with a class for each row."""

from pathlib import Path

from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.listing import Listing
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def recognises(path: Path) -> bool:
    return is_table(path)


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    # Every source is shown to `recognises`, and only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.table_classes import read_classes

    return read_classes(path, options, progress)
