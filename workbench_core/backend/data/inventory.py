"""Lists the files that a dataset is read from, without the others that lie among them."""

from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset

_COMPANIONS = (
    "classes.txt",
    "[!.]*[uU][bB][yY][tT][eE]*",  # IDX files.
    "data_batch_*.bin",  # CIFAR-10.
    "test_batch.bin",
    "batches.meta.txt",
    "train.bin",  # CIFAR-100.
    "test.bin",
    "fine_label_names.txt",
)
"""Patterns of the files in a source's folder that hold many samples, or the class names."""


def files_used(dataset: SplitDataset) -> list[Path]:
    """The files of the samples, the targets and the class names."""
    found = [*dataset.store.files(), *dataset.targets.files(), *dataset.listing.other_files]
    for source in map(Path, dataset.options.sources):
        if source.is_absolute() and source.is_dir():
            found += [file for pattern in _COMPANIONS for file in source.glob(pattern)]
    return [file for file in dict.fromkeys(found) if file.is_file()]
