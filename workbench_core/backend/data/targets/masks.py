"""A class for each pixel, from PNG files."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.images import BadSample, open_image
from workbench_core.backend.data.moves import moved_mask
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.base import IGNORED, Moves, Targets
from workbench_core.errors import first_line

KEPT_BYTES = 2**30
"""The most that decoded masks take in memory. Those beyond it are read each epoch."""


def read_mask(path: str) -> np.ndarray:
    """Its palette indices or grey values, never its colours. Raises `BadSample`."""
    with open_image(path) as image:
        if image.format == "JPEG":
            raise BadSample("its mask is a JPEG, which blurs class numbers; save it as PNG")
        try:
            values = np.asarray(image)
        except Exception as error:  # Pillow's decoders raise all sorts.
            raise BadSample(f"its mask cannot be decoded: {first_line(error)}") from None
    if values.ndim == 3 and values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
        raise BadSample("its mask holds colours, not class numbers; save it with a palette")
    values = values[..., 0] if values.ndim == 3 else values
    if values.dtype.kind == "f" or not 0 <= values.min() <= values.max() <= 65_535:
        raise BadSample("its mask must hold whole numbers from 0 to 65535")
    return values.astype(np.uint16)


def nearest(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    image = Image.fromarray(mask.astype(np.int32))
    return np.asarray(image.resize((width, height), Image.Resampling.NEAREST))


def masks_of(masks: list[np.ndarray], moves: Moves) -> Tensor:
    moved = [moved_mask(m, [each[i] for each in moves], IGNORED) for i, m in enumerate(masks)]
    return torch.from_numpy(np.array(moved, np.int64))


class Masks(Targets):
    spatial = True
    script_setup = 'self.masks = arrays["masks"]'
    script_batch = "targets = masks_of([self.masks[i] for i in samples], moves).to(self.device)"

    def __init__(self, files: FileStore, values: list[int], pixels: np.ndarray) -> None:
        """`values` has each class's value in the files; `pixels` each mask's count of each."""
        self.files, self._values, self.pixels = files, values, pixels
        self._class_of = np.full(65_536, IGNORED, np.int16)
        self._class_of[values] = np.arange(len(values))
        self._kept: dict[int, np.ndarray] = {}
        self.digest = files.digest + pixels.astype("<i8").tobytes()

    def settle(self, train: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
        return super().settle(train, shape) | {"mask_values": self._values}

    def classes_in(self, index: int) -> list[int]:
        self._mask(index)
        return np.flatnonzero(self.pixels[index]).tolist()

    def batch(self, inputs: Tensor, samples: np.ndarray, moves: Moves) -> Batch:
        masks = [self._mask(index) for index in samples.tolist()]
        return {"inputs": inputs, "targets": masks_of(masks, moves)}

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        masks = np.zeros((count, *self.shape[1:]), np.int16)
        for index in samples:
            masks[index] = self._mask(index)
        return {"masks": masks}

    def _mask(self, index: int) -> np.ndarray:
        if (mask := self._kept.get(index)) is None:
            mask = self._class_of[nearest(read_mask(self.files.name(index)), *self.shape[1:])]
            if len(self._kept) * mask.nbytes < KEPT_BYTES:
                self._kept[index] = mask
        return mask
