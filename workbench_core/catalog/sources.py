"""The kinds of data source. The first that recognises a path reads it."""

from workbench_core.catalog.registry import Entry, Registry

_IN = "workbench_core.data.sources."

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
