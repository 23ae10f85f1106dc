"""Two tasks that share no class and no image: one to pretrain on, and one to transfer to.

Each garment lies at a random place in a larger image. A few examples then cannot be matched pixel
by pixel, so a network needs features that it could not learn from them alone.
"""

import struct
from pathlib import Path

import numpy as np

from workbench_core.backend.data.generated.scenes import garments_of
from workbench_core.backend.data.generated.tables import stream
from workbench_core.backend.data.splits import SPLITS, TRAIN, VAL

_SIX_LABELS = (0, 1, 4, 5, 6, 9)
"""T-shirts, trousers, coats, sandals, shirts and ankle boots."""
_FOUR_LABELS = (2, 3, 7, 8)
"""Pullovers, dresses, sneakers and bags."""
_SIDE = 36


def write_six(folder: Path) -> None:
    _write(folder, _SIX_LABELS)


def write_four(folder: Path) -> None:
    _write(folder, _FOUR_LABELS)


def _write(folder: Path, labels: tuple[int, ...]) -> None:
    """Writes IDX files, in which each garment keeps the split that it has in fashion-mini."""
    folder.mkdir()
    draws = stream(_SIDE)
    for split in (TRAIN, VAL):
        garments = garments_of(split, labels)
        images, targets = [], []
        for target, of_one_class in enumerate(garments.values()):
            for garment in of_one_class:
                room = _SIDE - len(garment)
                top, left = (int(next(draws) * (room + 1)) for _ in range(2))
                images.append(np.pad(garment, ((top, room - top), (left, room - left))))
                targets.append(target)
        _write_idx(folder / f"{SPLITS[split]}-images-idx3-ubyte", np.stack(images))
        _write_idx(folder / f"{SPLITS[split]}-labels-idx1-ubyte", np.array(targets, np.uint8))
    (folder / "classes.txt").write_text("\n".join(garments) + "\n", "utf-8")


def _write_idx(path: Path, array: np.ndarray) -> None:
    header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
    path.write_bytes(header + array.tobytes())
