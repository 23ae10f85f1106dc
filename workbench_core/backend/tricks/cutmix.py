"""CutMix."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.backend.tricks.mixing import Mixing
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import IMPORT_V2, Snippet


def cutmix(
    inputs: Tensor, labels: Tensor, rng: np.random.Generator, alpha: float
) -> tuple[Tensor, Tensor, float]:
    """Paste a box from the previous image of the batch, at most half the area, into each image.

    Returns the images, their mixed one-hot labels, and the share of the area that was pasted.
    """
    drawn = rng.beta(alpha, alpha)
    side_share = min(drawn, 1 - drawn) ** 0.5
    height, width = inputs.shape[2:]
    box_height = int(height * side_share)
    box_width = int(width * side_share)
    top = rng.integers(height - box_height + 1)
    left = rng.integers(width - box_width + 1)
    box = ..., slice(top, top + box_height), slice(left, left + box_width)
    inputs = inputs.clone()
    inputs[box] = inputs[box].roll(1, 0)
    share = box_height * box_width / (height * width)  # Whole pixels make it less than was drawn.
    return inputs, labels.lerp(labels.roll(1, 0), share), share


class Cutmix(Mixing[trick_options.Cutmix]):
    """Pastes a box of one image into another, and mixes their labels by area."""

    mix = staticmethod(cutmix)
    stream = keyed.CUTMIX

    def unsupported_reason(self) -> str | None:
        if reason := super().unsupported_reason():
            return reason
        inputs = self.task.dataset.inputs
        if not inputs.has_image_axes:
            return (
                "CutMix needs images. Use mixup."
                if inputs.can_be_blended
                else "CutMix needs images."
            )
        return None

    def short_code(self) -> ShortCode:
        arguments = f"alpha={self.options.alpha}, num_classes={len(self.task.dataset.classes)}"
        code: Code = {
            "setup": Snippet(f"cutmix = v2.CutMix({arguments})", imports=(IMPORT_V2,)),
            "batch": Snippet("inputs, targets = cutmix(inputs, targets)"),
        }
        return ShortCode(code, note="torchvision's box may cover more than half of the image.")
