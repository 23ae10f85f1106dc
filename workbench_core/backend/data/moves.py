"""Where each augmentation takes the pixels, so that masks and boxes can go along.

A move is a 3x3 matrix for each sample, on coordinates that run along the pixels' edges.
"""

from collections.abc import Callable

import numpy as np

from workbench_core.backend.data.augment import (
    LEVELS,
    Draw,
    crop_box,
    crop_draws,
    either_way,
    flipped,
    trivial_draws,
)
from workbench_core.spec.catalog import augmentations as declared
from workbench_core.spec.catalog.options import Options


def _matrices(count: int, **entries: np.ndarray | float) -> np.ndarray:
    """The identity, but for entries such as `xy`, the part of y in the new x, or `x1`."""
    matrices = np.tile(np.eye(3), (count, 1, 1))
    for name, values in entries.items():
        matrices[:, "xy".index(name[0]), "xy1".index(name[1])] = values
    return matrices


def _about_centre(matrices: np.ndarray, height: int, width: int) -> np.ndarray:
    there = _matrices(1, x1=width / 2, y1=height / 2)
    return there @ matrices @ np.linalg.inv(there)


def _turns(degrees: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return _matrices(len(degrees), xx=cos, xy=sin, yx=-sin, yy=cos)


def flip_moves(options: declared.Flip, draw: Draw, height: int, width: int) -> np.ndarray:
    signs = 1 - 2 * flipped(options, draw)
    axis = "xx" if options.direction == "horizontal" else "yy"
    return _about_centre(_matrices(len(signs), **{axis: signs}), height, width)


def shift_moves(options: declared.Shift, draw: Draw, height: int, width: int) -> np.ndarray:
    right, down = (either_way(draw(n), options.pixels) for n in (0, 1))
    return _matrices(len(right), x1=right, y1=down)


def resized_crop_moves(
    options: declared.ResizedCrop, draw: Draw, height: int, width: int
) -> np.ndarray:
    boxes = [crop_box(options, draws, height, width) for draws in crop_draws(draw)]
    top, left, tall, wide = np.array(boxes).T
    across, down = width / wide, height / tall
    return _matrices(len(top), xx=across, x1=-left * across, yy=down, y1=-top * down)


def rotation_moves(options: declared.Rotation, draw: Draw, height: int, width: int) -> np.ndarray:
    return _about_centre(_turns(either_way(draw(0), options.degrees)), height, width)


def trivial_augment_moves(options: Options, draw: Draw, height: int, width: int) -> np.ndarray:
    which, level = trivial_draws(draw)
    shear_x, shear_y, right, down, turn = ((level / LEVELS - 1) * (which == n) for n in range(1, 6))
    moves = _matrices(
        len(which),
        xy=-0.99 * shear_x,
        yx=-0.99 * shear_y,
        x1=np.round(right * min(32, width // 2)),
        y1=np.round(down * min(32, height // 2)),
    )
    return _about_centre(moves @ _turns(135 * turn), height, width)


def moved_mask(mask: np.ndarray, moves: list[np.ndarray], fill: int) -> np.ndarray:
    """By the nearest pixel, along the last two axes. What comes in from outside is `fill`."""
    height, width = mask.shape[-2:]
    for move in (move for move in moves if not np.array_equal(move, np.eye(3))):
        across, down = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
        back = np.linalg.inv(move)[:2, :, None, None]
        x, y = np.floor(back[:, 0] * across + back[:, 1] * down + back[:, 2]).astype(int)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        mask = np.where(inside, mask[..., y.clip(0, height - 1), x.clip(0, width - 1)], fill)
    return mask


def moved_boxes(boxes: np.ndarray, moves: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """Left, top, right and bottom around the moved corners, cut to the image."""
    for move in moves:
        corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ move[:2, :2].T + move[:2, 2]
        moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        gone = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1, keepdims=True)  # It stays gone.
        boxes = np.where(gone, 0, moved).clip(0, [width, height, width, height])
    return boxes


MOVES: dict[str, Callable[..., np.ndarray]] = {
    "flip": flip_moves,
    "shift": shift_moves,
    "resized_crop": resized_crop_moves,
    "rotation": rotation_moves,
    "trivial_augment": trivial_augment_moves,
}
"""The other operations leave every pixel where it is."""
