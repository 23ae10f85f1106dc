"""An image with all that is known of it: its caption, its name, its origin, its masks and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtGui import QImage

from workbench_core.spec.protocol.origins import Origin
from workbench_core.spec.protocol.samples import Box


@dataclass(frozen=True)
class Marks:
    """The mask and the boxes of one source, such as the labels or the model."""

    title: str
    """Names its check box in the viewer, such as "Labelled" or "Predicted"."""
    classes: Sequence[str]
    mask: np.ndarray | None = None
    """Each pixel's class, or `IGNORED_PIXEL` or `BACKGROUND_PIXEL`. It covers the whole picture."""
    boxes: Sequence[Box] = ()
    scores: Sequence[float] = ()
    """The model's confidence in each of the boxes, if it predicted them."""
    size: tuple[int, int] | None = None
    """The height and width of the image that the boxes were measured in. None: the picture's."""
    dashed: bool = False
    """Whether the boxes have dashed outlines, which tells predictions from labels."""


@dataclass(frozen=True)
class Picture:
    """An image with its caption and its tooltip."""

    pixels: np.ndarray
    """Height x width x 1 or 3, uint8."""
    lines: tuple[tuple[str, str], ...] = ()
    """Each line of the caption, with its colour."""
    tip: str = ""
    name: str = ""
    """Its file, or its place in a file."""
    origin: Origin | None = None
    """With it, the viewer shows the image at its own resolution, and where the model looked."""
    marks: tuple[Marks, ...] = ()
    """With an `origin`, they must lie on the image as validation frames it."""

    def sized_marks(self) -> tuple[Marks, ...]:
        """Its marks, each with its `size` filled in."""
        height, width = self.pixels.shape[:2]
        return tuple(replace(marks, size=marks.size or (height, width)) for marks in self.marks)


def to_image(pixels: np.ndarray) -> QImage:
    height, width, channels = pixels.shape
    kind = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_Grayscale8
    return QImage(pixels.tobytes(), width, height, width * channels, kind).copy()
