"""Augments a uint8 batch with torchvision's v2 operations, each sample by its own draws.

Draws are made discrete, so that the samples with equal draws go through torchvision together.
Each operation changes `images` in place. `draw(n)` is every sample's n-th number in [0, 1).
Exported scripts hold copies of these functions. `augment_batch.py` has their twins for a GPU.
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
Change = Callable[[Tensor, Any, Draw], None]
"""An augmentation: it takes the images, its own options and its draws."""
_LARGE_IMAGE = 32_768
LEVELS = 15
"""Steps on each side of "no change", for strengths that are not whole numbers."""


def _by_value(images: Tensor, values: np.ndarray, change: Callable[[Tensor, Any], Tensor]) -> None:
    """Applies `change` with each sample's own value. A value of 0 leaves the sample alone."""
    if images[0].numel() >= _LARGE_IMAGE:  # Gathering them would cost more than it saves.
        for row in np.flatnonzero(values):
            images[row : row + 1] = change(images[row : row + 1], values[row].item())
        return
    for value in np.unique(values[values != 0]):
        chosen = torch.from_numpy(np.flatnonzero(values == value)).to(images.device)
        images[chosen] = change(images[chosen], value.item())


def signed_integers(draws: np.ndarray, most: int) -> np.ndarray:
    """Turns draws into whole numbers from -most to most, all equally likely."""
    return (draws * (2 * most + 1)).astype(np.int64) - most


def flipped(options: declared.Flip, draw: Draw) -> np.ndarray:
    return draw(0) < options.p


def flip(images: Tensor, options: declared.Flip, draw: Draw) -> None:
    mirror = v2.horizontal_flip if options.direction == "horizontal" else v2.vertical_flip
    _by_value(images, flipped(options, draw), lambda x, _: mirror(x))


def alternating_draws(first_epoch: Draw, epoch: int) -> Draw:
    """Draws that change sides of 0.5 with each epoch, so a flip with that chance alternates."""
    return lambda n: (first_epoch(n) + epoch % 2 / 2) % 1


def _translated(images: Tensor, right: int, down: int) -> Tensor:
    height, width = images.shape[2:]
    right = min(max(right, -width), width)
    down = min(max(down, -height), height)
    return v2.crop(images, -down, -right, height, width)


def shift(images: Tensor, options: declared.Shift, draw: Draw) -> None:
    _by_value(images, signed_integers(draw(0), options.pixels), lambda x, by: _translated(x, by, 0))
    _by_value(images, signed_integers(draw(1), options.pixels), lambda x, by: _translated(x, 0, by))


def _reflected(images: Tensor, by: int, dim: int) -> Tensor:
    length = images.shape[dim]
    padded = np.pad(np.arange(length), abs(by), mode="reflect")
    sources = torch.from_numpy(padded[abs(by) - by :][:length])
    return images.index_select(dim, sources.to(images.device))


def reflected_shift(images: Tensor, options: declared.Shift, draw: Draw) -> None:
    """Like `shift`, but the gap is filled with the mirror image of the pixels beside it."""
    _by_value(images, signed_integers(draw(0), options.pixels), lambda x, by: _reflected(x, by, 3))
    _by_value(images, signed_integers(draw(1), options.pixels), lambda x, by: _reflected(x, by, 2))


def _box(
    area: float, aspect: float, down: float, across: float, height: int, width: int
) -> tuple[int, int, int, int]:
    """The top, left, height and width of a box that has that share of the image's area.

    Its aspect ratio gives way if it would not fit. `down` and `across`, in [0, 1), place it.
    """
    pixels = area * height * width
    exact_height = min(pixels / min(math.sqrt(pixels * aspect), width), height)
    box_height = max(round(exact_height), 1)
    box_width = max(round(min(pixels / exact_height, width)), 1)
    top = int(down * (height - box_height + 1))
    left = int(across * (width - box_width + 1))
    return top, left, box_height, box_width


def _boxes(
    area: np.ndarray,
    aspect: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    height: int,
    width: int,
) -> np.ndarray:
    """`_box` for all samples, as four rows. For one sample, NumPy would be far slower."""
    pixels = area * height * width
    exact_height = np.minimum(pixels / np.minimum(np.sqrt(pixels * aspect), width), height)
    box_height = np.maximum(np.round(exact_height), 1)
    box_width = np.maximum(np.round(np.minimum(pixels / exact_height, width)), 1)
    top = down * (height - box_height + 1)
    left = across * (width - box_width + 1)
    return np.stack([top, left, box_height, box_width]).astype(np.int64)


def crop_draws(draw: Draw) -> np.ndarray:
    """A row for each sample, with the four numbers that decide its crop."""
    return np.stack([draw(n) for n in range(4)], axis=1)


def _crop_shape(
    options: declared.FramedCrop, size: Any, shape: Any, height: int, width: int
) -> tuple[Any, Any]:
    """A crop's share of the area and its aspect ratio, from two draws or two arrays of them."""
    area = options.min_area + size * (1 - options.min_area)
    if options.keeps_proportions:
        area *= min(options.aspect * height / width, width / height / options.aspect)
    return area, options.aspect * options.max_aspect ** (2 * shape - 1)


def crop_box(
    options: declared.FramedCrop, draws: np.ndarray, height: int, width: int
) -> tuple[int, int, int, int]:
    """The top, left, height and width of one sample's crop."""
    size, shape, down, across = draws.tolist()
    area, aspect = _crop_shape(options, size, shape, height, width)
    return _box(area, aspect, down, across, height, width)


def crop_boxes(options: declared.FramedCrop, draw: Draw, height: int, width: int) -> np.ndarray:
    """`crop_box` for all samples, as four rows."""
    area, aspect = _crop_shape(options, draw(0), draw(1), height, width)
    return _boxes(area, aspect, draw(2), draw(3), height, width)


def base_size(height: int, width: int, most_pixels: int) -> tuple[int, int]:
    """The size that an image is reduced to before it is cropped."""
    scale = min(math.sqrt(most_pixels / (height * width)), 1)
    base_height = min(max(int(height * scale), 1), most_pixels)
    return base_height, min(max(int(width * scale), 1), most_pixels // base_height)


def base_box(
    options: declared.FramedCrop, draws: np.ndarray, height: int, width: int, even_from: float
) -> tuple[int, int, int, int]:
    """Like `crop_box`, but on even pixels if the image's sides are `even_from` or more."""
    if min(height, width) < even_from:
        return crop_box(options, draws, height, width)
    halved = crop_box(options, draws, math.ceil(height / 2), math.ceil(width / 2))
    top, left, box_height, box_width = (2 * value for value in halved)
    return top, left, min(box_height, height - top), min(box_width, width - left)


def resized_crop(images: Tensor, options: declared.FramedCrop, draw: Draw) -> None:
    size = list(images.shape[2:])
    for row, draws in enumerate(crop_draws(draw)):
        images[row] = v2.resized_crop(images[row], *crop_box(options, draws, *size), size)


def _rotated(images: Tensor, degrees: float) -> Tensor:
    return v2.rotate(images, degrees, InterpolationMode.BILINEAR)


def rotation(images: Tensor, options: declared.Rotation, draw: Draw) -> None:
    _by_value(images, signed_integers(draw(0), options.degrees), _rotated)


def _by_channel(adjust: Callable[..., Tensor], images: Tensor, *factor: float) -> Tensor:
    """torchvision adjusts only grey and RGB, so any other channels are each taken as grey."""
    if images.shape[1] in (1, 3):
        return adjust(images, *factor)
    return adjust(images.unsqueeze(2), *factor).squeeze(2)


def _saturated(images: Tensor, factor: float) -> Tensor:
    """Channels other than grey and RGB move towards their mean, or away from it."""
    if images.shape[1] in (1, 3):
        return v2.adjust_saturation(images, factor)
    values = images.float()
    grey = values.mean(dim=1, keepdim=True)
    return torch.lerp(grey, values, factor).round().clamp(0, 255).to(torch.uint8)


def colour(images: Tensor, options: declared.Colour, draw: Draw) -> None:
    changes = (
        (options.brightness, lambda x, by: _by_channel(v2.adjust_brightness, x, 1 + by)),
        (options.contrast, lambda x, by: _by_channel(v2.adjust_contrast, x, 1 + by)),
        (options.saturation, lambda x, by: _saturated(x, 1 + by)),
        (options.hue, v2.adjust_hue),
    )
    for number, (most, change) in enumerate(changes):
        _by_value(images, signed_integers(draw(number), LEVELS) / LEVELS * most, change)


def erased_boxes(options: declared.Erasing, draw: Draw, height: int, width: int) -> np.ndarray:
    """Each sample's top, left, height and width, as four rows. They are 0 where there is no box."""
    area = 0.02 + draw(1) * (options.max_area - 0.02)
    aspect = 3.3 ** (2 * draw(2) - 1)
    return _boxes(area, aspect, draw(3), draw(4), height, width) * (draw(0) < options.p)


def erasing(images: Tensor, options: declared.Erasing, draw: Draw) -> None:
    erased = erased_boxes(options, draw, *images.shape[2:])
    for row, (top, left, height, width) in enumerate(erased.T.tolist()):
        if height:
            images[row, :, top : top + height, left : left + width].zero_()


# TrivialAugment's wide space, for a strength s from -1 to 1. A shift is at most half the image.
_TRIVIAL: tuple[Callable[[Tensor, float], Tensor], ...] = (
    lambda x, s: x,
    lambda x, s: v2.affine(x, 0, [0, 0], 1, [math.degrees(math.atan(0.99 * s)), 0]),
    lambda x, s: v2.affine(x, 0, [0, 0], 1, [0, math.degrees(math.atan(0.99 * s))]),
    lambda x, s: _translated(x, round(s * min(32, x.shape[3] // 2)), 0),
    lambda x, s: _translated(x, 0, round(s * min(32, x.shape[2] // 2))),
    lambda x, s: _rotated(x, 135 * s),
    lambda x, s: _by_channel(v2.adjust_brightness, x, 1 + 0.99 * s),
    lambda x, s: _saturated(x, 1 + 0.99 * s),
    lambda x, s: _by_channel(v2.adjust_contrast, x, 1 + 0.99 * s),
    lambda x, s: _by_channel(v2.adjust_sharpness, x, 1 + 0.99 * s),
    lambda x, s: v2.posterize(x, 8 - round(6 * abs(s))),
    lambda x, s: v2.solarize(x, 255 * (1 - abs(s))),
    lambda x, s: _by_channel(v2.autocontrast, x),
    lambda x, s: v2.equalize(x),
)


def trivial_draws(draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's operation, and its level from 0 to twice `LEVELS`."""
    return (draw(0) * len(_TRIVIAL)).astype(int), (draw(1) * (2 * LEVELS + 1)).astype(int)


def trivial_augment(images: Tensor, options: Options, draw: Draw) -> None:
    strengths = 2 * LEVELS + 1

    def change(chosen: Tensor, code: int) -> Tensor:
        return _TRIVIAL[code // strengths](chosen, code % strengths / LEVELS - 1)

    operation, level = trivial_draws(draw)
    _by_value(images, operation * strengths + level, change)
