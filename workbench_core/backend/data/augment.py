"""Augments a uint8 batch with torchvision's v2 operations, each sample by its own draws.

Draws are made discrete, so that the samples with equal ones go through torchvision together.
Each operation changes `images` in place. `draw(n)` is every sample's n-th number in [0, 1).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as v2

from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.options import Options

Draw = Callable[[int], np.ndarray]
_LARGE_IMAGE = 32_768
LEVELS = 15
"""Steps on each side of "no change", for strengths that are not whole numbers."""


def _by_value(images: Tensor, values: np.ndarray, change: Callable[[Tensor, Any], Tensor]) -> None:
    """Apply `change` with each sample's value; 0 leaves a sample alone."""
    if images[0].numel() >= _LARGE_IMAGE:  # Gathering them would cost more than it saves.
        for i in np.flatnonzero(values):
            images[i : i + 1] = change(images[i : i + 1], values[i].item())
        return
    for value in np.unique(values[values != 0]):
        chosen = torch.from_numpy(np.flatnonzero(values == value)).to(images.device)
        images[chosen] = change(images[chosen], value.item())


def either_way(draws: np.ndarray, most: int) -> np.ndarray:
    """Whole numbers from -most to most, each as likely."""
    return (draws * (2 * most + 1)).astype(np.int64) - most


def flipped(options: declared.Flip, draw: Draw) -> np.ndarray:
    return draw(0) < options.p


def flip(images: Tensor, options: declared.Flip, draw: Draw) -> None:
    mirror = v2.horizontal_flip if options.direction == "horizontal" else v2.vertical_flip
    _by_value(images, flipped(options, draw), lambda x, _: mirror(x))


def _moved(images: Tensor, right: int, down: int) -> Tensor:
    height, width = images.shape[2:]
    right, down = (min(max(by, -side), side) for by, side in ((right, width), (down, height)))
    return v2.crop(images, -down, -right, height, width)


def shift(images: Tensor, options: declared.Shift, draw: Draw) -> None:
    _by_value(images, either_way(draw(0), options.pixels), lambda x, by: _moved(x, by, 0))
    _by_value(images, either_way(draw(1), options.pixels), lambda x, by: _moved(x, 0, by))


def _box(
    area: float, aspect: float, down: float, across: float, height: int, width: int
) -> tuple[int, int, int, int]:
    """Top, left, height and width of a box with that share of the area, made to fit."""
    pixels = area * height * width
    box_width = min(math.sqrt(pixels * aspect), width)
    box_height = min(pixels / box_width, height)
    h, w = max(round(box_height), 1), max(round(min(pixels / box_height, width)), 1)
    return int(down * (height - h + 1)), int(across * (width - w + 1)), h, w


def crop_draws(draw: Draw) -> np.ndarray:
    return np.stack([draw(n) for n in range(4)], axis=1)


def crop_box(
    options: declared.ResizedCrop, draws: np.ndarray, height: int, width: int
) -> tuple[int, int, int, int]:
    size, shape, down, across = draws.tolist()
    area = options.min_area + size * (1 - options.min_area)
    return _box(area, options.max_aspect ** (2 * shape - 1), down, across, height, width)


def base_size(height: int, width: int, room: int) -> tuple[int, int]:
    """The size at which an image waits to be cropped: of at most `room` pixels."""
    scale = min(math.sqrt(room / (height * width)), 1)
    base_height = min(max(int(height * scale), 1), room)
    return base_height, min(max(int(width * scale), 1), room // base_height)


def base_box(
    options: declared.ResizedCrop, draws: np.ndarray, height: int, width: int, even_from: float
) -> tuple[int, int, int, int]:
    """A crop, which in images with sides of `even_from` or more lies on even pixels."""
    if min(height, width) < even_from:
        return crop_box(options, draws, height, width)
    half = crop_box(options, draws, -(-height // 2), -(-width // 2))
    top, left, tall, wide = (2 * value for value in half)
    return top, left, min(tall, height - top), min(wide, width - left)


def resized_crop(images: Tensor, options: declared.ResizedCrop, draw: Draw) -> None:
    size = list(images.shape[2:])
    for i, draws in enumerate(crop_draws(draw)):
        images[i] = v2.resized_crop(images[i], *crop_box(options, draws, *size), size)


def _turned(images: Tensor, degrees: float) -> Tensor:
    return v2.rotate(images, degrees, InterpolationMode.BILINEAR)


def rotation(images: Tensor, options: declared.Rotation, draw: Draw) -> None:
    _by_value(images, either_way(draw(0), options.degrees), _turned)


def colour(images: Tensor, options: declared.Colour, draw: Draw) -> None:
    changes = (
        (options.brightness, lambda x, by: v2.adjust_brightness(x, 1 + by)),
        (options.contrast, lambda x, by: v2.adjust_contrast(x, 1 + by)),
        (options.saturation, lambda x, by: v2.adjust_saturation(x, 1 + by)),
        (options.hue, v2.adjust_hue),
    )
    for n, (most, change) in enumerate(changes):
        _by_value(images, either_way(draw(n), LEVELS) / LEVELS * most, change)


def erasing(images: Tensor, options: declared.Erasing, draw: Draw) -> None:
    areas, aspects = 0.02 + draw(1) * (options.max_area - 0.02), 3.3 ** (2 * draw(2) - 1)
    downs, acrosses, black = draw(3), draw(4), images.new_zeros(1, 1, 1)
    for i in np.flatnonzero(draw(0) < options.p):
        box = _box(areas[i], aspects[i], downs[i], acrosses[i], *images.shape[2:])
        v2.erase(images[i], *box, black, inplace=True)


# TrivialAugment's wide space, for a strength s from -1 to 1. A shift is at most half the image.
_TRIVIAL: tuple[Callable[[Tensor, float], Tensor], ...] = (
    lambda x, s: x,
    lambda x, s: v2.affine(x, 0, [0, 0], 1, [math.degrees(math.atan(0.99 * s)), 0]),
    lambda x, s: v2.affine(x, 0, [0, 0], 1, [0, math.degrees(math.atan(0.99 * s))]),
    lambda x, s: _moved(x, round(s * min(32, x.shape[3] // 2)), 0),
    lambda x, s: _moved(x, 0, round(s * min(32, x.shape[2] // 2))),
    lambda x, s: _turned(x, 135 * s),
    lambda x, s: v2.adjust_brightness(x, 1 + 0.99 * s),
    lambda x, s: v2.adjust_saturation(x, 1 + 0.99 * s),
    lambda x, s: v2.adjust_contrast(x, 1 + 0.99 * s),
    lambda x, s: v2.adjust_sharpness(x, 1 + 0.99 * s),
    lambda x, s: v2.posterize(x, 8 - round(6 * abs(s))),
    lambda x, s: v2.solarize(x, 255 * (1 - abs(s))),
    lambda x, s: v2.autocontrast(x),
    lambda x, s: v2.equalize(x),
)


def trivial_draws(draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's operation, and its level."""
    return (draw(0) * len(_TRIVIAL)).astype(int), (draw(1) * (2 * LEVELS + 1)).astype(int)


def trivial_augment(images: Tensor, options: Options, draw: Draw) -> None:
    strengths = 2 * LEVELS + 1

    def change(chosen: Tensor, code: int) -> Tensor:
        return _TRIVIAL[code // strengths](chosen, code % strengths / LEVELS - 1)

    which, strength = trivial_draws(draw)
    _by_value(images, which * strengths + strength, change)
