"""A class for each pixel, read from a mask's file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.affine import Transforms, transform_mask
from workbench_core.backend.data.batch import RowType
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import IGNORED, Targets
from workbench_core.backend.data.views import TargetView
from workbench_core.spec.catalog.snippets import Snippet

CACHE_BYTES = 2**30
"""The most memory that decoded masks take. Those beyond it are read again in each epoch."""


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


def move_masks(masks: Tensor, transforms: Transforms) -> Tensor:
    """Like `transform_mask`, pixel for pixel, but on a whole batch and with no wait for the GPU."""
    if not transforms:
        return masks
    count, height, width = masks.shape
    device = masks.device
    inverses = torch.from_numpy(np.linalg.inv(np.stack(transforms))[:, :, :2].copy())
    inverses = inverses.pin_memory().to(device, non_blocking=True)[..., None, None]
    new_x = torch.arange(0.5, width, dtype=torch.float64, device=device)
    new_y = torch.arange(0.5, height, dtype=torch.float64, device=device)[:, None]
    rows = torch.arange(count, device=device)[:, None, None]
    for inverse in inverses:
        places = inverse[:, :, 0] * new_x + inverse[:, :, 1] * new_y + inverse[:, :, 2]
        x, y = places.floor_().long().unbind(1)
        # The indices -1 and `width` both reach the added column, and likewise for the added row.
        padded = functional.pad(masks, (0, 1, 0, 1), value=IGNORED)
        masks = padded[rows, y.clamp(-1, height), x.clamp(-1, width)]
    return masks


class Masks(Targets):
    """The targets of semantic segmentation. A mask is read when it is first needed."""

    spatial = True
    may_be_unreadable = True
    has_pixels = True
    script_setup = Snippet('self.masks = arrays["masks"]')
    script_batch = Snippet(
        "targets = mask_targets(list(self.masks[samples]), transforms).to(self.device)",
        helpers=(mask_targets,),
    )

    def __init__(
        self,
        store: Store,
        read_labels: Callable[[int], np.ndarray],
        classes: list[str],
        details: Details,
        pixel_counts: np.ndarray,
        turns: bytes = b"",
    ) -> None:
        """`read_labels` gives a sample's class indices, at its image's size.

        `details` has each class's value or colour in the files, and `pixel_counts` is masks x
        classes. `turns` changes with the way in which masks are turned to fit their images.
        """
        digest = store.digest + pixel_counts.astype("<i8").tobytes() + turns
        super().__init__(len(store), classes, digest)
        self._store = store
        self._read_labels = read_labels
        self._details = details
        self._pixel_counts = pixel_counts
        self._cache: dict[int, np.ndarray] = {}

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        super().prepare(train, shape)
        return self._details

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        if len(samples) and np.count_nonzero(self.class_counts(samples)) < 2:
            yield (
                f"The masks of the {split} split hold no more than one class, so its mIoU means "
                "nothing. Give it images with objects in them."
            )

    def view(self, index: int) -> TargetView:
        names = [self.classes[label] for label in self.classes_in(index)]
        return TargetView(caption=", ".join(names), mask=self._mask(index))

    def has_class(self, class_index: int) -> np.ndarray:
        return self._pixel_counts[:, class_index] > 0

    def classes_in(self, index: int) -> list[int]:
        self._mask(index)  # It raises if the file has become unreadable.
        return np.flatnonzero(self._pixel_counts[index]).tolist()

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, mask_targets([self._mask(index) for index in samples.tolist()], transforms)

    def read(self, index: int, matrices: list[np.ndarray]) -> np.ndarray:
        return transform_mask(self._mask(index), matrices, IGNORED)

    def row_type(self) -> RowType:
        return RowType(self.shape[1:], torch.int16)

    def finish(self, rows: Tensor, transforms: Transforms) -> Tensor:
        return move_masks(rows, transforms).long()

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
        labels = self._read_labels(index)
        placement = self.frame.place(*labels.shape)
        mask = placement.to_frame(labels, resize_mask, IGNORED).astype(np.int16)
        if len(self._cache) * mask.nbytes < CACHE_BYTES:
            self._cache[index] = mask
        return mask
