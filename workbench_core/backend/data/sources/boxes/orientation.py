"""Finds whether boxes were drawn on the upright image or on its stored pixels, and turns them.

Some annotation tools apply a photograph's EXIF orientation, and some do not. Training always does.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.outlines import (
    Outline,
    decode_mask,
    encode_mask,
    run_lengths,
)
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.boxes.annotations import Annotations
from workbench_core.backend.data.sources.boxes.conventions import SLACK
from workbench_core.backend.data.stores import FileStore
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted

_MIRRORS_X = (2, 3, 6, 7)
_MIRRORS_Y = (3, 4, 7, 8)
_SIDEWAYS = (5, 6, 7, 8)
_MOST_IMAGES_COMPARED = 40
_UPRIGHT, _UNKNOWN, _STORED = -1, 0, 1
_WORDING = {_UPRIGHT: "the upright image", _STORED: "the pixels as they are stored"}


class Measures(NamedTuple):
    """A row for each image. Sizes are a height and a width."""

    upright: np.ndarray
    """The size of the image file, once it is turned."""
    stated: np.ndarray
    """The size that the annotation states, or else `upright`."""
    is_stated: np.ndarray
    orientations: np.ndarray
    """The EXIF orientation, which is 1 for an image that is stored upright."""

    @property
    def is_sideways(self) -> np.ndarray:
        return np.isin(self.orientations, _SIDEWAYS)

    @property
    def is_stated_as_stored(self) -> np.ndarray:
        """Whether the stated size has the proportions of a sideways image before it is turned."""
        tall, stated_tall = np.diff(self.upright)[:, 0], np.diff(self.stated)[:, 0]
        return self.is_sideways & (tall * stated_tall < 0)

    def stated_upright(self) -> np.ndarray:
        return swapped_where(self.is_stated_as_stored, self.stated)


def swapped_where(is_swapped: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.where(is_swapped[:, None], sizes[:, ::-1], sizes)


def overhang(found: Annotations, sizes: np.ndarray) -> np.ndarray:
    """Whether each image has a box that goes beyond the right or lower edge of that size."""
    boxes, images = found.objects.boxes, found.objects.images
    is_beyond = boxes[:, 0] + boxes[:, 2] > sizes[images, 1] + SLACK
    is_beyond |= boxes[:, 1] + boxes[:, 3] > sizes[images, 0] + SLACK
    return found.count_by_image(is_beyond) > 0


def drawn_as_stored(
    found: Annotations, measures: Measures, in_shares: np.ndarray, options: DataOptions
) -> np.ndarray:
    """Whether each image's boxes must be turned, since they were drawn on its stored pixels."""
    has_objects = np.bincount(found.objects.images, minlength=len(found.images)) > 0
    is_turned = (measures.orientations != 1) & has_objects
    if not is_turned.any():
        return is_turned
    is_doubtful = np.zeros_like(is_turned)
    if options.box_frame == "auto":
        frames = _frames_that_files_tell(found, measures, is_turned)
        is_doubtful = is_turned & (frames == _UNKNOWN)
        if is_doubtful.any():
            frames[is_doubtful] = _guess(found, measures, in_shares, is_doubtful)
    else:
        frames = np.full(len(is_turned), _STORED if options.box_frame == "stored" else _UPRIGHT)
    for frame, wording in _WORDING.items():
        if count := int(np.sum(is_turned & ~is_doubtful & (frames == frame))):
            found.notes.append(
                f"EXIF rotation turns {counted(count, 'annotated image')}, whose boxes were drawn "
                f"on {wording}."
            )
    return is_turned & (frames == _STORED)


def _frames_that_files_tell(
    found: Annotations, measures: Measures, is_turned: np.ndarray
) -> np.ndarray:
    """The frame of each image, where its boxes or its stated size show it, or those of the rest."""
    upright = measures.stated_upright()
    stored = swapped_where(measures.is_sideways, upright)
    by_boxes = np.where(is_turned, 1 * overhang(found, upright) - overhang(found, stored), _UNKNOWN)
    # A tool that ignores EXIF cannot know the upright size. One that heeds it may state either.
    knows_upright = is_turned & measures.is_stated & ~measures.is_stated_as_stored
    knows_upright &= (upright != stored).any(axis=1)
    frames = np.where((by_boxes == _UNKNOWN) & knows_upright, _UPRIGHT, by_boxes)
    of_others = np.where(measures.is_stated_as_stored, _unanimous(by_boxes), _unanimous(frames))
    return np.where(frames == _UNKNOWN, of_others, frames)


def _unanimous(frames: np.ndarray) -> int:
    known = np.unique(frames[frames != _UNKNOWN])
    return int(known[0]) if len(known) == 1 else _UNKNOWN


def _guess(
    found: Annotations, measures: Measures, in_shares: np.ndarray, is_doubtful: np.ndarray
) -> int:
    """The frame in which the boxes stand out from their surroundings. It warns of the doubt."""
    doubtful = np.flatnonzero(is_doubtful)
    store = FileStore(found.root, [image.name for image in found.images])
    sizes = measures.stated_upright()
    votes = []
    for index in doubtful[evenly_spaced(len(doubtful), _MOST_IMAGES_COMPARED)]:
        boxes = found.objects.boxes[found.objects.images == index][:20]
        size = np.ones(2) if in_shares[index] else sizes[index]
        orientation = measures.orientations[index]
        turned = turn_boxes(boxes, orientation, size)
        with suppress(BadSample):
            pixels = store.read(index, 3, at_least=128)
            stored, upright = (
                _contrast(pixels, each / np.tile(size[::-1], 2)) for each in (turned, boxes)
            )
            votes.append(int(stored > 1.2 * upright) - int(upright > 1.2 * stored))
    if votes and abs(np.mean(votes)) >= 0.5:
        frame, reason = int(np.sign(sum(votes))), ", where they stand out more"
    elif measures.is_stated_as_stored[doubtful].any():
        frame, reason = _STORED, ", whose size is stated"
    else:
        frame, reason = _UPRIGHT, ""
    found.warnings.append(
        f"EXIF rotation turns {counted(len(doubtful), 'annotated image')}, such as "
        f"{found.images[doubtful[0]].name}, and the annotations do not say whether the boxes were "
        f"drawn before or after turning. They are taken to be drawn on {_WORDING[frame]}{reason}. "
        "Look at some samples, and set data.box_frame to 'upright' or 'stored'."
    )
    return frame


def _contrast(pixels: np.ndarray, boxes: np.ndarray) -> float:
    """How far the mean colours in boxes (in shares) are from those of the bands around them."""
    height, width = pixels.shape[:2]
    total = 0.0
    for x, y, box_width, box_height in (boxes * [width, height, width, height]).tolist():
        inner, outer = (
            pixels[
                max(round(y - margin * box_height), 0) : max(
                    round(y + (1 + margin) * box_height), 0
                ),
                max(round(x - margin * box_width), 0) : max(round(x + (1 + margin) * box_width), 0),
            ]
            for margin in (0, 0.25)
        )
        if inner.size:
            total += np.abs(inner.mean(axis=(0, 1)) - outer.mean(axis=(0, 1))).sum()
    return total


def _turn_points(points: np.ndarray, orientation: int, upright: np.ndarray) -> np.ndarray:
    """Moves points (x, y) of the stored pixels to the upright image, whose size is `upright`."""
    if orientation in _SIDEWAYS:
        points = points[..., ::-1]
    is_mirrored = [orientation in _MIRRORS_X, orientation in _MIRRORS_Y]
    return np.where(is_mirrored, upright[::-1] - points, points)


def turn_boxes(boxes: np.ndarray, orientation: int, upright: np.ndarray) -> np.ndarray:
    """Moves boxes (left, top, width, height) of the stored pixels to the upright image."""
    corners = np.stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    corners = _turn_points(corners, orientation, upright)
    return np.hstack([corners.min(axis=0), np.ptp(corners, axis=0)])


def turn_outline(outline: Outline, orientation: int, upright: np.ndarray) -> Outline:
    """Moves an outline of the stored pixels to the upright image."""
    if isinstance(outline, list):
        points = (np.reshape(polygon, (-1, 2)) for polygon in outline)
        return [_turn_points(each, orientation, upright).ravel().tolist() for each in points]
    mask = decode_mask(run_lengths(outline, *outline["size"]))
    if orientation in _SIDEWAYS:
        mask = mask.T
    if orientation in _MIRRORS_X:
        mask = mask[:, ::-1]
    if orientation in _MIRRORS_Y:
        mask = mask[::-1]
    return encode_mask(mask)
