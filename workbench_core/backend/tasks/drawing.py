"""Small pictures of what a model saw and made, for the monitor."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.tasks.base import Tables

SIDE = 96
COLOURS = np.array(
    [
        *((230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)),
        *((204, 121, 167), (213, 94, 0), (0, 114, 178)),
    ],
    np.uint8,
)
"""Okabe and Ito's, which the classes take in turn."""


def to_pictures(images: Tensor, most: int | None = SIDE) -> np.ndarray:
    """From floats in 0 to 1 to count x height x width x channels, with sides of up to `most`."""
    images = images.float().nan_to_num(0)
    if most and (scale := most / max(images.shape[2:])) < 1:
        size = [max(1, round(side * scale)) for side in images.shape[2:]]
        images = functional.interpolate(images, size, mode="area")
    pixels = (images * 255).round().clamp(0, 255).to(torch.uint8)
    return pixels.permute(0, 2, 3, 1).cpu().contiguous().numpy()


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    gap = np.full_like(left[:, : max(left.shape[1] // 32, 1)], 255)
    return np.concatenate([left, gap, right], axis=1)


def tinted(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Classes from 1 on are laid over the picture. `labels` may be of another size."""
    rows, columns = (
        ((np.arange(ours) + 0.5) * theirs / ours).astype(int)
        for ours, theirs in zip(picture.shape, labels.shape, strict=False)
    )
    labels = labels[rows][:, columns]
    grey = np.repeat(picture.mean(axis=2, keepdims=True), 3, axis=2)
    blended = 0.3 * grey + 0.7 * COLOURS[(labels - 1) % len(COLOURS)]
    return np.where(labels[..., None] > 0, blended, grey).astype(np.uint8)


def outlined(picture: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`boxes` are in shares of the picture's width and height."""
    image = as_image(picture).convert("RGB")
    pen = ImageDraw.Draw(image)
    for box, label in zip(boxes * (np.array(image.size * 2) - 1), labels, strict=True):
        pen.rectangle(box.round().tolist(), outline=tuple(COLOURS[(label - 1) % len(COLOURS)]))
    return np.asarray(image)


def captioned(pictures: list[np.ndarray] | np.ndarray, captions: list[str]) -> Tables:
    texts = np.array([text.encode("utf-8", "backslashreplace") for text in captions])
    return {"batch": {"pixels": np.stack(list(pictures)), "caption": texts}}
