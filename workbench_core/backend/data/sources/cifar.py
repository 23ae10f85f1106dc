"""Reads CIFAR-10 or CIFAR-100 in its binary form. The Python form is a pickle, and is not read."""

from pathlib import Path

import numpy as np

from workbench_core.backend.data.listing import TEST, TRAIN, Listing, Progress
from workbench_core.backend.data.sources.idx import MAX_BYTES, class_names
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_PIXELS = 3 * 32 * 32


def recognises(path: Path) -> bool:
    names = ("data_batch_1.bin", "train.bin", "data_batch_1")
    return path.is_dir() and any((path / name).is_file() for name in names)


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if (path / "train.bin").is_file():  # A coarse label, then the fine one.
        files, label_bytes, names = (
            [path / "train.bin", path / "test.bin"],
            2,
            "fine_label_names.txt",
        )
    else:
        files = [*sorted(path.glob("data_batch_*.bin")), path / "test_batch.bin"]
        label_bytes, names = 1, "batches.meta.txt"
    if len(files) == 1:
        raise InputError(
            f"{path} is CIFAR's pickled form, which could run code. Fetch the binary version, "
            "or use the source torchvision:CIFAR10."
        )
    records, splits = [], []
    for file in filter(Path.is_file, files):
        progress(f"Reading {file.name}", 0, 0)
        size, record = file.stat().st_size, label_bytes + _PIXELS
        if not 0 < size <= MAX_BYTES or size % record:
            raise InputError(f"{file} is not whole records of {record} bytes. Fetch it again.")
        records.append(np.fromfile(file, np.uint8).reshape(-1, record))
        splits.append(np.full(size // record, TEST if file is files[-1] else TRAIN, np.int8))
    rows = np.concatenate(records)
    values, labels = np.unique(rows[:, label_bytes - 1], return_inverse=True)
    store = ArrayStore(
        rows[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), str(path)
    )
    return Listing(store, class_names(path / names, values), labels, np.concatenate(splits))
