"""Shrinks a sample to a picture that is cheap to send to the window."""

import math

import numpy as np

from workbench_core.backend.data.images import resize
from workbench_core.spec.protocol.images import EncodedImage

_LONGEST_SIDE = 192


def thumbnail(sample: np.ndarray) -> EncodedImage | None:
    """A small copy of an image, or None for a sample that is not an image."""
    if sample.ndim != 3:
        return None
    height, width = sample.shape[:2]
    scale = min(_LONGEST_SIDE / max(height, width), 1)
    return EncodedImage.from_array(
        resize(sample, math.ceil(height * scale), math.ceil(width * scale))
    )
