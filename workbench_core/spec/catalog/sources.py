"""The kinds of data source. The first that recognises a path reads it."""

from workbench_core.spec.catalog.registry import Entry, Registry

_IN = "workbench_core.backend.data.sources."

SOURCES = Registry(
    "source",
    Entry("idx", "a folder of IDX files", _IN + "idx"),
    Entry("cifar", "a folder of CIFAR .bin files", _IN + "cifar"),
    Entry("folders", "a folder of class folders", _IN + "folders"),
    Entry("table", "a CSV or TSV file", _IN + "table"),
    Entry("arrays", "an NPZ or HDF5 file", _IN + "arrays"),
    Entry("python", "a Dataset, as file.py:Name", _IN + "python"),
)

DOWNLOADS = tuple(
    f"torchvision:{name}" for name in ("MNIST", "FashionMNIST", "CIFAR10", "CIFAR100")
)
"""Sources that are fetched on first use."""

GENERATED = {
    "friedman": "Generated: Friedman's first regression problem, with noise.",
    "fashion-scenes": "Composed from fashion-mini: garments pasted on generated backgrounds.",
    "fashion-jpegs": "Composed from fashion-mini: garments enlarged to JPEGs of 512x512.",
    "toy-spanish": "Generated: English and Spanish sentences from a small grammar.",
}
"""Sources that are written to the cache folder on first use, each with what it really is."""
