"""The affine transform of each augmentation, with which masks and boxes follow the pixels.

A transform is a 3x3 matrix. Its coordinates run along the pixels' edges, so the centre of the
top left pixel is (0.5, 0.5). Each function must use the same draws as its twin in `augment.py`.
"""

from collections.abc import Callable

import numpy as np

from workbench_core.backend.data.augment import (
    LEVELS,
    Draw,
    crop_boxes,
    flipped,
    signed_integers,
    trivial_draws,
)
from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.options import Options

Transforms = list[np.ndarray]
"""For each augmentation that moves pixels, in order, a 3x3 matrix for each sample."""


def _matrices(count: int, **entries: np.ndarray | float) -> np.ndarray:
    """Identity matrices with some entries set: `xy` is y's weight in the new x, `x1` its offset."""
    matrices = np.tile(np.eye(3), (count, 1, 1))
    for name, values in entries.items():
        matrices[:, "xy".index(name[0]), "xy1".index(name[1])] = values
    return matrices


def _about_centre(matrices: np.ndarray, height: int, width: int) -> np.ndarray:
    to_centre = _matrices(1, x1=width / 2, y1=height / 2)
    return to_centre @ matrices @ np.linalg.inv(to_centre)


def _rotations(degrees: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return _matrices(len(degrees), xx=cos, xy=sin, yx=-sin, yy=cos)


def flip_matrices(options: declared.Flip, draw: Draw, height: int, width: int) -> np.ndarray:
    signs = np.where(flipped(options, draw), -1, 1)
    axis = "xx" if options.direction == "horizontal" else "yy"
    return _about_centre(_matrices(len(signs), **{axis: signs}), height, width)


def shift_matrices(options: declared.Shift, draw: Draw, height: int, width: int) -> np.ndarray:
    right = signed_integers(draw(0), options.pixels)
    down = signed_integers(draw(1), options.pixels)
    return _matrices(len(right), x1=right, y1=down)


def zoom_matrices(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """The matrices that enlarge each of `crop_boxes` to the whole image."""
    top, left, box_height, box_width = boxes
    zoom_x, zoom_y = width / box_width, height / box_height
    return _matrices(len(top), xx=zoom_x, x1=-left * zoom_x, yy=zoom_y, y1=-top * zoom_y)


def resized_crop_matrices(
    options: declared.FramedCrop, draw: Draw, height: int, width: int
) -> np.ndarray:
    return zoom_matrices(crop_boxes(options, draw, height, width), height, width)


def rotation_matrices(
    options: declared.Rotation, draw: Draw, height: int, width: int
) -> np.ndarray:
    return _about_centre(_rotations(signed_integers(draw(0), options.degrees)), height, width)


def trivial_augment_matrices(options: Options, draw: Draw, height: int, width: int) -> np.ndarray:
    operation, level = trivial_draws(draw)
    strength = level / LEVELS - 1
    # Operations 1 to 5 are those that move pixels.
    shear_x, shear_y, right, down, angle = (
        np.where(operation == number, strength, 0) for number in range(1, 6)
    )
    matrices = _matrices(
        len(operation),
        xy=-0.99 * shear_x,
        yx=-0.99 * shear_y,
        x1=np.round(right * min(32, width // 2)),
        y1=np.round(down * min(32, height // 2)),
    )
    return _about_centre(matrices @ _rotations(135 * angle), height, width)


MATRICES: dict[str, Callable[..., np.ndarray]] = {
    "flip": flip_matrices,
    "shift": shift_matrices,
    "resized_crop": resized_crop_matrices,
    "rotation": rotation_matrices,
    "trivial_augment": trivial_augment_matrices,
}
"""The function for each augmentation that moves pixels. The others leave them where they are."""


def transform_mask(mask: np.ndarray, matrices: list[np.ndarray], fill: int) -> np.ndarray:
    """Moves the last two axes by nearest neighbour. What comes in from outside is `fill`."""
    height, width = mask.shape[-2:]
    for matrix in matrices:
        if np.array_equal(matrix, np.eye(3)):
            continue
        new_x, new_y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
        (xx, xy, x1), (yx, yy, y1) = np.linalg.inv(matrix)[:2]
        if xy == yx == 0:  # Flips, shifts and crops move whole rows and columns, which is quicker.
            x, y = np.floor(xx * new_x + x1).astype(int), np.floor(yy * new_y + y1).astype(int)
            moved = mask.take(y[:, 0], axis=-2, mode="clip").take(x, axis=-1, mode="clip")
        else:
            x = np.floor(xx * new_x + xy * new_y + x1).astype(int)
            y = np.floor(yx * new_x + yy * new_y + y1).astype(int)
            moved = mask[..., y.clip(0, height - 1), x.clip(0, width - 1)]
        inside = ((x >= 0) & (x < width)) & ((y >= 0) & (y < height))
        mask = np.where(inside, moved, fill)
    return mask


def transform_boxes(
    boxes: np.ndarray, matrices: list[np.ndarray], height: int, width: int
) -> np.ndarray:
    """The boxes (left, top, right, bottom) around the moved corners, clipped to the image."""
    for matrix in matrices:
        corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ matrix[:2, :2].T + matrix[:2, 2]
        moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        # A box that has left the image must not be brought back by a later transform.
        empty = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1, keepdims=True)
        boxes = np.where(empty, 0, moved).clip(0, [width, height, width, height])
    return boxes
