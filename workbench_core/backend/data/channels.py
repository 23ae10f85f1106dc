"""An image's channels: which axis holds them, whether one is alpha, and how they are shown."""

import numpy as np

_LEAST_CLEAR_CUT = 0.75
"""In an alpha channel, at least this share of the pixels is wholly opaque or transparent."""


def channels_come_first(shape: tuple[int, ...], channels: int | str = "auto") -> bool:
    """Whether a sample of three axes is channels x height x width, rather than channels last.

    `channels` is the value of `data.channels`. An axis of that length is taken for the channels,
    unless the other one has the length of grey or colour.
    """
    first, middle, last = shape
    for usual in ((1, 3), (channels,)):
        if last in usual or first in usual:
            return last not in usual
    if last == 4:
        return False
    if middle in (first, last):  # Images are often square, even with more channels than rows.
        return first != middle
    return first < last


def opaque_value(opacity: np.ndarray) -> int:
    """The value that this alpha channel has where the image is opaque."""
    if opacity.dtype.kind in "fb" and opacity.max() <= 1:
        return 1
    return 65535 if opacity.dtype.itemsize == 2 and opacity.max() > 255 else 255


def own_channels(values: np.ndarray) -> int:
    """The number of an image's channels, without a fourth one that looks like alpha."""
    if values.shape[2] != 4:
        return int(values.shape[2])
    fourth = values[..., 3]
    opaque = np.mean(fourth == opaque_value(fourth))
    return 3 if opaque > 0 and opaque + np.mean(fourth == 0) >= _LEAST_CLEAR_CUT else 4


def showable(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB in uint8, from uint8 pixels whose last axis has any number of channels.

    Two channels are green and magenta. More than three are averaged in three groups.
    """
    count = pixels.shape[-1]
    if count in (1, 3):
        return pixels
    if count == 2:
        return np.ascontiguousarray(pixels[..., [1, 0, 1]])
    groups = np.array_split(pixels, 3, axis=-1)
    return np.stack([group.mean(axis=-1) for group in groups], axis=-1).round().astype(np.uint8)
