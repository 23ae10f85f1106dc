"""Reads CIFAR-10 or CIFAR-100 in its binary form. The Python form is a pickle, and is not read."""

from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.idx import MAX_BYTES, class_names
from workbench_core.backend.data.splits import TEST, TRAIN
from workbench_core.backend.data.stores import ImageArrayStore
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_PIXELS = 3 * 32 * 32


def recognises(path: Path) -> bool:
    names = ("data_batch_1.bin", "train.bin", "data_batch_1")
    return path.is_dir() and any((path / name).is_file() for name in names)


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if (path / "train.bin").is_file():  # CIFAR-100 gives a coarse label, and then the fine one.
        train_files = [path / "train.bin"]
        test_file, names_file, label_bytes = path / "test.bin", path / "fine_label_names.txt", 2
    else:
        train_files = sorted(path.glob("data_batch_*.bin"))
        test_file, names_file, label_bytes = path / "test_batch.bin", path / "batches.meta.txt", 1
    if not train_files:
        raise InputError(
            f"{path} is CIFAR's pickled form, which could run code. Fetch the binary version, "
            "or use the source torchvision:CIFAR10."
        )
    record_bytes = label_bytes + _PIXELS
    parts, splits = [], []
    for file in filter(Path.is_file, [*train_files, test_file]):
        progress(f"Reading {file.name}", 0, 0)
        size = file.stat().st_size
        if not 0 < size <= MAX_BYTES or size % record_bytes:
            raise InputError(
                f"{file} is not whole records of {record_bytes} bytes. Fetch it again."
            )
        parts.append(np.fromfile(file, np.uint8).reshape(-1, record_bytes))
        splits.append(np.full(len(parts[-1]), TEST if file == test_file else TRAIN, np.int8))
    records = np.concatenate(parts)
    pixels = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    values, labels = np.unique(records[:, label_bytes - 1], return_inverse=True)
    targets = ClassLabels(class_names(names_file, values), labels)
    return Listing(
        ImageArrayStore(pixels, str(path)),
        Images(),
        targets,
        np.concatenate(splits),
        layouts=["CIFAR's binary files"],
    )
