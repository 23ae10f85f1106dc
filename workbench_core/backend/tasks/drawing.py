"""Small pictures of a model's inputs and outputs, for the monitor.

A picture is a uint8 array of height x width x channels.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.channels import showable
from workbench_core.backend.tasks.base import Tables
from workbench_core.store.hdf5_values import text_column

PREVIEW_SIDE = 96
COMPARISON_SIDE = 224
"""The longest side of the picture of one of an evaluation's worst samples."""
COLOURS = np.array(
    [
        (230, 159, 0),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (204, 121, 167),
        (213, 94, 0),
        (0, 114, 178),
    ],
    np.uint8,
)
"""Okabe and Ito's palette. The classes from 1 on take its colours in turn."""


def to_pictures(images: Tensor, longest_side: int = PREVIEW_SIDE) -> np.ndarray:
    """Turns a batch of floats between 0 and 1 into pictures, and shrinks them if they are large."""
    images = images.float().nan_to_num(0)
    if max(images.shape[2:]) > longest_side:
        scale = longest_side / max(images.shape[2:])
        size = [max(1, round(side * scale)) for side in images.shape[2:]]
        images = resize_by_area(images, size)
    return showable(_to_pixels(images))


def resize_by_area(images: Tensor, size: Sequence[int]) -> Tensor:
    """Each new pixel is the mean of those that it covers. The result may be on the CPU."""
    if images.device.type == "mps":  # There, each side must be a multiple of the new side.
        images = images.cpu()
    return functional.interpolate(images, tuple(size), mode="area")


def to_files(images: Tensor) -> list[Image.Image]:
    """Such a batch at full size. Unless they are grey or RGB, the channels lie side by side."""
    pixels = _to_pixels(images.float().nan_to_num(0))
    count, height, _, channels = pixels.shape
    if channels not in (1, 3):
        pixels = pixels.transpose(0, 1, 3, 2).reshape(count, height, -1, 1)
    return [as_image(each) for each in pixels]


def _to_pixels(images: Tensor) -> np.ndarray:
    pixels = (images * 255).round().clamp(0, 255).to(torch.uint8)
    return pixels.permute(0, 2, 3, 1).cpu().contiguous().numpy()


def as_image(picture: np.ndarray) -> Image.Image:
    return Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)


def side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Joins two pictures, with a white gap between them."""
    gap = np.full_like(left[:, : max(left.shape[1] // 32, 1)], 255)
    return np.concatenate([left, gap, right], axis=1)


def overlay_mask(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The picture in grey, with every class but 0 in colour. `labels` may be of another size."""
    rows = nearest_indices(picture.shape[0], labels.shape[0])
    columns = nearest_indices(picture.shape[1], labels.shape[1])
    labels = labels[rows][:, columns]
    grey = np.repeat(picture.mean(axis=2, keepdims=True), 3, axis=2)
    blended = 0.3 * grey + 0.7 * COLOURS[(labels - 1) % len(COLOURS)]
    return np.where(labels[..., None] > 0, blended, grey).astype(np.uint8)


def nearest_indices(new_length: int, old_length: int) -> np.ndarray:
    return ((np.arange(new_length) + 0.5) * old_length / new_length).astype(int)


def draw_boxes(picture: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The picture with the boxes outlined. Their corners are fractions of its width and height."""
    image = as_image(picture).convert("RGB")
    pen = ImageDraw.Draw(image)
    last_pixel = np.tile(image.size, 2) - 1
    for box, label in zip(boxes * last_pixel, labels, strict=True):
        pen.rectangle(box.round().tolist(), outline=tuple(COLOURS[(label - 1) % len(COLOURS)]))
    return np.asarray(image)


def batch_table(pictures: list[np.ndarray] | np.ndarray, captions: list[str]) -> Tables:
    """The rows that the monitor's Batch panel shows."""
    return {"batch": {"pixels": np.stack(list(pictures)), "caption": text_column(captions)}}
