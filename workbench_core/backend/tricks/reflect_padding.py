"""Reflect padding for shifts."""

import numpy as np
import torch

from workbench_core.backend.data import augment
from workbench_core.backend.data.targets.objects import Objects
from workbench_core.backend.tricks.augmenting import Augmenting
from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.spec.catalog.augmentations import Shift
from workbench_core.spec.catalog.snippets import Snippet


class ReflectPadding(Augmenting):
    """Fills the gap that a shift leaves with the mirror image of the pixels beside it."""

    @property
    def _shifts(self) -> dict[int, Shift]:
        """The shifts, by their position in `data.augment`."""
        return {
            position: operation.arguments
            for position, operation in self.task.preprocessing.augmentation.on_batch.items()
            if isinstance(operation.arguments, Shift)
        }

    def unsupported_reason(self) -> str | None:
        if reason := super().unsupported_reason():
            return reason
        if not self._shifts:
            return "No image is shifted, so there is no gap to fill. Add 'shift' to data.augment."
        return None

    def warning(self) -> str | None:
        if isinstance(self.task.dataset.targets, Objects):
            return "An object that reflect padding mirrors into the gap gets no box."
        return None

    def code(self) -> Code:
        if not self._shifts:
            return {}
        size, pixels = self.task.schema.shape[1:], next(iter(self._shifts.values())).pixels
        line = f'shift = v2.RandomCrop({size}, padding={pixels}, padding_mode="reflect")'
        return {"data": Snippet(line)}

    def short_code(self) -> ShortCode:
        note = "It reflects masks too." if self.task.dataset.targets.spatial else ""
        return ShortCode(self.code(), note=note)

    def compare_pictures(self) -> None:
        plan = self.task.preprocessing.augmentation
        position, shift = next(iter(self._shifts.items()))
        others = set(plan.on_batch) - {position}
        filled = []
        for index, picture in self.some_images():
            samples = np.array([index])
            reflected = torch.tensor(picture).permute(2, 0, 1)[None]
            black = reflected.clone()
            plan.apply(reflected, samples, 0, done=others)
            augment.shift(black, shift, plan.draw(samples, 0, position))
            filled.append(int((reflected != black).any(dim=1).sum()))
        self.prove(
            any(filled),
            "The images that were compared are black at their edges, so their gaps stay black.",
            images_compared=len(filled),
            pixels_no_longer_black=sum(filled),
        )
