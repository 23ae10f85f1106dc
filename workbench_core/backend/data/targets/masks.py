"""A class for each pixel, read from PNG files."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from workbench_core.backend.data.affine import Transforms, transform_mask
from workbench_core.backend.data.images import open_image
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.base import IGNORED, Targets
from workbench_core.errors import first_line
from workbench_core.spec.catalog.snippets import Snippet

CACHE_BYTES = 2**30
"""The most memory that decoded masks take. Those beyond it are read again in each epoch."""


def read_mask(path: str) -> np.ndarray:
    """A mask's palette indices or grey values, never its colours. Raises `BadSample`."""
    with open_image(path) as image:
        if image.format == "JPEG":
            raise BadSample("its mask is a JPEG, which blurs class numbers; save it as PNG")
        try:
            values = np.asarray(image)
        except Exception as error:  # Pillow's decoders raise many kinds of error.
            raise BadSample(f"its mask cannot be decoded: {first_line(error)}") from None
    if values.ndim == 3:
        if values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
            raise BadSample("its mask holds colours, not class numbers; save it with a palette")
        values = values[..., 0]
    if values.dtype.kind == "f" or not 0 <= values.min() <= values.max() <= 65_535:
        raise BadSample("its mask must hold whole numbers from 0 to 65535")
    return values.astype(np.uint16)


def resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes by nearest neighbour, since class numbers cannot be blended."""
    image = Image.fromarray(mask.astype(np.int32))
    return np.asarray(image.resize((width, height), Image.Resampling.NEAREST))


def mask_targets(masks: list[np.ndarray], transforms: Transforms) -> Tensor:
    """Stacks the masks of a batch, each moved as its image was."""
    moved = []
    for row, mask in enumerate(masks):
        moved.append(transform_mask(mask, [matrices[row] for matrices in transforms], IGNORED))
    return torch.from_numpy(np.array(moved, np.int64))


class Masks(Targets):
    """The targets of semantic segmentation. A mask is read when it is first needed."""

    spatial = True
    may_be_unreadable = True
    script_setup = Snippet('self.masks = arrays["masks"]')
    script_batch = Snippet(
        "targets = mask_targets(list(self.masks[samples]), transforms).to(self.device)",
        helpers=(mask_targets,),
    )

    def __init__(
        self, store: FileStore, classes: list[str], values: list[int], pixel_counts: np.ndarray
    ) -> None:
        """`values` has each class's number in the files. `pixel_counts` is masks x classes."""
        super().__init__(len(store), classes, store.digest + pixel_counts.astype("<i8").tobytes())
        self._store = store
        self._values = values
        self._pixel_counts = pixel_counts
        self._class_of_value = np.full(65_536, IGNORED, np.int16)
        self._class_of_value[values] = np.arange(len(values))
        self._cache: dict[int, np.ndarray] = {}

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        super().prepare(train, shape)
        return {"mask_values": list(self._values)}

    def classes_in(self, index: int) -> list[int]:
        self._mask(index)  # It raises if the file has become unreadable.
        return np.flatnonzero(self._pixel_counts[index]).tolist()

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, mask_targets([self._mask(index) for index in samples.tolist()], transforms)

    def class_counts(self, samples: np.ndarray) -> np.ndarray:
        return self._pixel_counts[samples].sum(axis=0)

    def files(self) -> list[Path]:
        return self._store.files()

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        masks = np.zeros((count, *self.shape[1:]), np.int16)
        for index in samples:
            masks[index] = self._mask(index)
        return {"masks": masks}

    def _mask(self, index: int) -> np.ndarray:
        """A sample's class indices, at the model's size."""
        if index in self._cache:
            return self._cache[index]
        values = resize_mask(read_mask(self._store.name(index)), *self.shape[1:])
        mask = self._class_of_value[values]
        if len(self._cache) * mask.nbytes < CACHE_BYTES:
            self._cache[index] = mask
        return mask
