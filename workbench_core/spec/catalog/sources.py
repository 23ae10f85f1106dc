"""The readers that tasks name, the kinds of labelled source, and the datasets on offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench_core.locations import user_folder
from workbench_core.spec.catalog.registry import Entry, Registry

_IN = "workbench_core.backend.data.sources."

READERS = Registry(
    "reader",
    Entry("labelled", "samples that each have a class", _IN + "labelled:READER"),
    Entry("tags", "samples that have any number of tags", _IN + "tags.reader:READER"),
    Entry("labelled_texts", "texts that each have a class", _IN + "texts.reader:READER"),
    Entry("values", "a table with a number to predict", _IN + "values:READER"),
    Entry("pictures", "images without labels", _IN + "unlabelled:READER"),
    Entry("masks", "images with a class for each pixel", _IN + "masks.reader:READER"),
    Entry("coco", "images with boxes", _IN + "boxes.reader:BOXES_READER"),
    Entry("coco_masks", "images with boxes and masks", _IN + "boxes.reader:MASKS_READER"),
    Entry("sentences", "sentences with their translations", _IN + "sentences:READER"),
    Entry("corpus", "text whose next tokens are predicted", _IN + "corpus.reader:READER"),
)
"""Each lists a source as inputs and targets. A task's entry names the one that it needs."""

SOURCES = Registry(
    "source",
    Entry("idx", "a folder of IDX files", _IN + "idx"),
    Entry("cifar", "a folder of CIFAR .bin files", _IN + "cifar"),
    Entry("arrays", "NPY, NPZ or HDF5 arrays", _IN + "arrays"),
    Entry("folders", "a folder of images", _IN + "folders"),
    Entry("table", "a table (CSV, TSV, xlsx or Parquet)", _IN + "table"),
    Entry("python", "a Dataset, as file.py:Name", _IN + "python"),
)
"""The layouts that the reader `labelled` tries. The first that recognises a path reads it."""


@dataclass(frozen=True)
class Download:
    """A dataset that torchvision fetches."""

    name: str
    """The name of its class in `torchvision.datasets`."""
    megabytes: int
    unpacked_file: str
    """A file in `downloads_folder()` that exists only once all of it has arrived."""

    @property
    def is_here(self) -> bool:
        return (downloads_folder() / self.unpacked_file).exists()

    def describe(self) -> str:
        return f"{self.name} ({self.megabytes} MB)"


DOWNLOADS = {
    f"torchvision:{download.name}": download
    for download in (
        Download("MNIST", 12, "MNIST/raw/t10k-labels-idx1-ubyte"),
        Download("FashionMNIST", 31, "FashionMNIST/raw/t10k-labels-idx1-ubyte"),
        Download("CIFAR10", 170, "cifar-10-batches-py/batches.meta"),
        Download("CIFAR100", 169, "cifar-100-python/meta"),
    )
}
"""Sources that are fetched on first use."""

PLANES = {
    "2d-spirals": "Spirals",
    "2d-moons": "Moons",
    "2d-circles": "Circles",
    "2d-xor": "XOR",
    "2d-blobs": "Blobs",
}
"""The playground's generated sources, which are points in a plane, each with its title."""

GENERATED = {
    "friedman": "Generated: Friedman's first regression problem, with noise.",
    "fashion-scenes": "Composed from fashion-mini: garments pasted on generated backgrounds.",
    "fashion-tags": "Composed from fashion-mini: scenes, each tagged with its garments.",
    "fashion-jpegs": "Composed from fashion-mini: garments enlarged to JPEGs of 512x512.",
    "fashion-six": "Composed from fashion-mini: six kinds of garment, each image shifted.",
    "fashion-four": "Composed from fashion-mini: the four kinds that fashion-six lacks.",
    "toy-spanish": "Generated: English and Spanish sentences from a small grammar.",
    "toy-reviews": "Generated: positive and negative reviews from a small grammar.",
    "toy-stories": "Generated: little stories that come back to their names and objects.",
    "mnist1d": "Generated: the signals of MNIST-1D, by Greydanus and Kobak's own package.",
    "2d-spirals": "Generated: points on two spirals that wind around each other.",
    "2d-moons": "Generated: points on two half circles that hook into each other.",
    "2d-circles": "Generated: points on one circle inside another.",
    "2d-xor": "Generated: points in four squares, of which opposite ones share a class.",
    "2d-blobs": "Generated: points in three round clusters, one for each class.",
}
"""Sources that are written to the cache folder on first use, each with a description."""


def downloads_folder() -> Path:
    return user_folder("cache") / "downloads"


def missing_downloads(sources: Iterable[str]) -> str:
    """The names and sizes of what reading these sources would download. Empty if nothing."""
    downloads = [DOWNLOADS[source] for source in sources if source in DOWNLOADS]
    return " and ".join(download.describe() for download in downloads if not download.is_here)
