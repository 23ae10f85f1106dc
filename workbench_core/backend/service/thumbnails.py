"""Shrinks a sample to a picture that is cheap to send to the window."""

import math

import numpy as np

from workbench_core.backend.data.images import resize
from workbench_core.spec.protocol.images import EncodedImage

_LONGEST_SIDE = 192


def thumbnail(picture: np.ndarray | None, longest_side: int = _LONGEST_SIDE) -> EncodedImage | None:
    """A small copy of a sample's picture, or None if it has no picture."""
    if picture is None:
        return None
    height, width = picture.shape[:2]
    scale = min(longest_side / max(height, width), 1)
    return EncodedImage.from_array(
        resize(picture, math.ceil(height * scale), math.ceil(width * scale))
    )
