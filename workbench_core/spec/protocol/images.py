"""Pixels in a form that JSON can carry."""

import base64
from typing import Self

import numpy as np

from workbench_core.spec.protocol.base import Model


class EncodedImage(Model):
    """One image, or a stack of images of the same size."""

    shape: tuple[int, ...]
    """Height x width x channels. A stack has the number of its images in front."""
    pixels: str
    """The uint8 values, in base64."""

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> Self:
        return cls(shape=pixels.shape, pixels=base64.b64encode(pixels.tobytes()).decode())

    def to_array(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.pixels), np.uint8).reshape(self.shape)
