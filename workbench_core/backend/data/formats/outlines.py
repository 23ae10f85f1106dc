"""An object's outline, as polygons or as run lengths: checking it, and making a mask of it."""

import warnings
from typing import TypedDict

import numpy as np


class RunLengths(TypedDict):
    """A mask in COCO's run-length encoding. `counts` is text if it is compressed."""

    size: list[int]
    counts: list[int] | str | bytes


Outline = list[list[float]] | RunLengths
"""Polygons, each a list of x, y, x, y and so on, or else a mask."""


def is_polygon(points: list[float]) -> bool:
    return len(points) >= 6 and len(points) % 2 == 0


def extent_of(polygons: list[list[float]]) -> list[float]:
    """The left, top, right and bottom of some polygons."""
    xs = [x for polygon in polygons for x in polygon[::2]]
    ys = [y for polygon in polygons for y in polygon[1::2]]
    return [min(xs), min(ys), max(xs), max(ys)]


def usable_part(outline: Outline, height: int, width: int) -> Outline | None:
    """What pycocotools can take of an outline on an image of that size. The rest could crash it."""
    if isinstance(outline, list):
        reach = 4 * max(height, width)
        return [each for each in outline if -reach <= min(each) and max(each) <= reach] or None
    counts = outline["counts"]
    if isinstance(counts, list):
        is_usable = sum(counts) == height * width and min(counts) >= 0
    else:
        is_usable = bool(counts) and counts.isascii()
    return outline if is_usable and outline["size"] == [height, width] else None


def is_damaged(outline: Outline) -> bool:
    """Whether compressed run lengths fail to cover their image. It is far quicker than decoding."""
    if isinstance(outline, list) or not isinstance(outline["counts"], str):
        return False
    # Each character holds five bits of a number, and a sixth that says whether more follow.
    codes = np.frombuffer(outline["counts"].encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0) + 1
    lengths = np.diff(ends, prepend=0)
    if len(codes) not in ends[-1:] or lengths.max() > 7 or codes.min() < 0:
        return True
    starts = ends - lengths
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, lengths))
    counts = np.add.reduceat((codes & 31) << shifts, starts)
    counts -= np.where(codes[ends - 1] & 16, 1 << 5 * lengths, 0)
    # From the fourth on, each number is the difference from the last run of the same value.
    counts[1::2] = counts[1::2].cumsum()
    counts[2::2] = counts[2::2].cumsum()
    return bool(counts.min() < 0 or counts.sum() != outline["size"][0] * outline["size"][1])


def run_lengths(outline: Outline, height: int, width: int) -> RunLengths:
    """An outline as a compressed mask, whichever of COCO's three forms it has."""
    from pycocotools import mask

    if isinstance(outline, list):
        return mask.merge(mask.frPyObjects(outline, height, width))
    if isinstance(outline["counts"], list):
        return mask.frPyObjects(outline, height, width)
    return outline


def decode_mask(encoded: RunLengths) -> np.ndarray:
    """Height x width, with 1 on the object and 0 elsewhere."""
    from pycocotools import mask

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return mask.decode(encoded)


def encode_mask(pixels: np.ndarray) -> RunLengths:
    from pycocotools import mask

    return mask.encode(np.asfortranarray(pixels, np.uint8))
