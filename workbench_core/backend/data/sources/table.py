"""Reads a table of image files, or of features, with a class for each row."""

from collections import Counter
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

    listing = read_classes(path, options, progress)
    if listing.inputs.are_images:
        listing.warnings += _repeated_images(listing, path)
    return listing


def _repeated_images(listing: Listing, path: Path) -> list[str]:
    """A table of boxes or of tags has a row for each of them, and so several for an image."""
    counts = Counter(listing.store.files())
    repeated = [file for file, count in counts.items() if count > 1]
    if not repeated:
        return []
    return [
        f"{path.name} has several rows for {len(repeated):,} of its images, such as "
        f"{repeated[0].name}, and each row is taken as a sample. Keep one row for each image. If "
        "the rows are boxes, export them as COCO, Pascal VOC or YOLO, and set task to detection."
    ]
