"""What the sample browser shows of one sample. `Inputs.view` and `Targets.view` return these."""

from dataclasses import dataclass, field

import numpy as np

from workbench_core.spec.protocol.samples import BACKGROUND_PIXEL, IGNORED_PIXEL, Box, Cell


@dataclass(frozen=True, kw_only=True)
class InputView:
    """One input as the model sees it, before it is normalised. A kind fills in what it has."""

    picture: np.ndarray | None = None
    """Height x width x channels in uint8."""
    signal: np.ndarray | None = None
    """Channels x steps, which are drawn as lines."""
    cells: list[Cell] = field(default_factory=list)
    """Values with names, such as features or a sentence. Samples with cells are shown as rows."""


@dataclass(frozen=True, kw_only=True)
class TargetView:
    """One sample's target. A kind fills in what it has."""

    caption: str = ""
    """The target in words: a class, tags, a number or a translation."""
    mask: np.ndarray | None = None
    """Each pixel's index among the classes, at the model's size. Ignored pixels are negative."""
    boxes: list[Box] = field(default_factory=list)
    """In pixels, at the model's size."""
    object_masks: np.ndarray | None = None
    """Boxes x height x width: whether each pixel belongs to the object in each box."""

    def one_mask(self) -> np.ndarray | None:
        """`mask`, or the objects' masks painted into one, with the values of an `EncodedMask`."""
        if self.mask is not None:
            return np.maximum(self.mask.astype(np.int32), IGNORED_PIXEL)
        if self.object_masks is None:
            return None
        mask = np.full(self.object_masks.shape[1:], BACKGROUND_PIXEL)
        for box, covered in zip(self.boxes, self.object_masks, strict=True):
            mask[covered.astype(bool)] = box.class_index
        return mask
