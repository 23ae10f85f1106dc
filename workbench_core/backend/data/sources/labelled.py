"""Reads samples that each have one class, with the first kind of source that recognises them."""

from pathlib import Path

from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.signals import Signals
from workbench_core.backend.data.inputs.table_rows import TableRows
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import arrays
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import SOURCES
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    for entry in SOURCES:
        source = entry.load()
        if source.recognises(path):
            return source.read(path, options, progress)
    kinds = "; ".join(entry.title for entry in SOURCES)
    raise InputError(f"{path} is not a kind of data that can be read. Use one of: {kinds}.")


READER = Reader(
    read,
    (Images, Signals, TableRows, FeatureRows),
    from_download=lambda listing: listing,
    read_unlabelled=arrays.unlabelled_store,
)
