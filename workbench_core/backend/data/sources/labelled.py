"""Reads samples that each have a class, by the first kind of source that recognises them."""

from pathlib import Path

from workbench_core.backend.data.listing import Listing, Progress
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import SOURCES
from workbench_core.spec.experiment.data_options import DataOptions


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    for entry in SOURCES:
        if (reader := entry.load()).recognises(path):
            return reader.read(path, options, progress)
    kinds = "; ".join(entry.title for entry in SOURCES)
    coco = " For COCO annotations, set task to detection." * (path.suffix.lower() == ".json")
    raise InputError(f"{path} is not a kind of data that can be read. Use one of: {kinds}.{coco}")
