"""Works out what the four numbers of a box mean, where a file does not follow its own format."""

from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.sources.boxes.annotations import Annotations, BoxFormat
from workbench_core.spec.experiment.data_options import DataOptions

SLACK = 1.5
"""How many pixels a box may reach beyond its image, as rounding and counting from 1 make it."""
_MEANINGS: dict[BoxFormat, str] = {
    "xywh": "a corner and a size",
    "xyxy": "two corners",
    "xyxy_from_1": "two corner pixels, counted from 1",
    "cxcywh": "a centre and a size",
}
_RIVALS: tuple[BoxFormat, ...] = ("xywh", "xyxy", "cxcywh")
_MOST_JUDGED = 20_000
"""How many evenly spaced boxes the format is judged by."""


class _Boxes(NamedTuple):
    """Some boxes as they are written, with the room that each has, in its own units."""

    numbers: np.ndarray
    areas: np.ndarray
    room: np.ndarray
    """The width and the height of the image."""
    slack: np.ndarray

    def share_that_fit(self, box_format: BoxFormat) -> float:
        boxes = as_xywh(self.numbers, box_format)
        fits = (boxes[:, 2:] > 0) & (boxes[:, :2] >= -self.slack)
        fits &= boxes[:, :2] + boxes[:, 2:] <= self.room + self.slack
        return float(fits.all(axis=1).mean())


def as_xywh(boxes: np.ndarray, box_format: BoxFormat) -> np.ndarray:
    """The left, the top, the width and the height. `boxes` itself is returned if it has those."""
    first, second = boxes[:, :2], boxes[:, 2:]
    if box_format == "xyxy":
        return np.hstack([first, second - first])
    if box_format == "xyxy_from_1":
        # Two equal corners come from a stray click, and are not an object of one pixel.
        return np.hstack([first - 1, np.where(second > first, second - first + 1, 0)])
    if box_format == "cxcywh":
        return np.hstack([first - second / 2, second])
    return boxes


def find_units(found: Annotations, options: DataOptions) -> np.ndarray:
    """Whether the boxes of each image are in shares of it, and not in pixels."""
    if options.box_units != "auto":
        return np.full(len(found.images), options.box_units == "shares")
    parts = np.array([image.part for image in found.images], int)
    part_of_box = parts[found.objects.images]
    largest = found.objects.boxes.max(axis=1, initial=0)
    counts = np.bincount(part_of_box[largest > 0], minlength=len(found.parts))
    small = np.bincount(part_of_box[(largest > 0) & (largest < 1.5)], minlength=len(found.parts))
    in_shares = np.where(counts > 0, small > counts / 2, found.in_shares)
    if unusual := [found.parts[part] for part in np.flatnonzero(in_shares != found.in_shares)]:
        where = unusual[0] + (f" and {len(unusual) - 1} more files" if len(unusual) > 1 else "")
        if found.in_shares:
            found.warnings.append(
                f"The boxes of {where} go far beyond 1, so they are read as pixels, not as shares "
                "of the image. Set data.box_units to 'pixels' to confirm that."
            )
        else:
            found.warnings.append(
                f"The boxes of {where} would be under a pixel, so they are read as normalised: as "
                "shares of the image, from 0 to 1. Set data.box_units to 'shares' to confirm that."
            )
    return in_shares[parts]


def find_format(
    found: Annotations, sizes: np.ndarray, in_shares: np.ndarray, options: DataOptions
) -> BoxFormat:
    """`sizes` has the largest height and width that each image could have been annotated at."""
    usual = found.box_format
    if usual == "xyxy_from_1" and in_shares.any():
        usual = "xyxy"
    chosen = usual if options.box_format == "auto" else options.box_format
    if options.box_format == "auto" and len(found.objects.boxes):
        chosen = _judge(found, usual, _some_boxes(found, sizes, in_shares))
    found.notes.append(f"A box's numbers are read as {_MEANINGS[chosen]} ({chosen}).")
    return chosen


def _some_boxes(found: Annotations, sizes: np.ndarray, in_shares: np.ndarray) -> _Boxes:
    objects = found.objects
    rows = slice(None, None, len(objects.boxes) // _MOST_JUDGED + 1)
    room = sizes[objects.images[rows], ::-1]
    unit = np.where(in_shares[objects.images[rows], None], room, 1)
    return _Boxes(objects.boxes[rows], objects.areas[rows], room / unit, SLACK / unit)


def _judge(found: Annotations, usual: BoxFormat, boxes: _Boxes) -> BoxFormat:
    """The usual format, unless the data contradicts it. Any doubt is added to the warnings."""
    rivals = [each for each in _RIVALS if not usual.startswith(each)]
    if _matches_outlines(found, usual):
        return usual
    for rival in rivals:
        if _matches_outlines(found, rival):
            return _switch(found, usual, rival, "Only then do they match their polygons")
    if usual == "xywh" and _matches_areas(boxes, "xyxy") and not _matches_areas(boxes, usual):
        return _switch(found, usual, "xyxy", "Only then do they have the areas that are stated")
    fit = boxes.share_that_fit(usual)
    best = max(rivals, key=boxes.share_that_fit)
    if boxes.share_that_fit(best) < 0.98:
        return usual
    # Boxes that hang over the right or lower edge would often fit if they were centres.
    may_switch = best != "cxcywh" or len(boxes.numbers) >= 20
    if fit <= 0.75 and may_switch:
        return _switch(found, usual, best, f"Otherwise {1 - fit:.0%} would not fit their images")
    if fit < 0.95:
        cause = f"{1 - fit:.0%} of them do not fit their images"
    elif usual == "xywh" and _grow_with_position(boxes) and not _matches_areas(boxes, usual):
        best, cause = "xyxy", "their sizes grow with their distance from the top left"
    else:
        return usual
    found.warnings.append(
        f"The boxes are read as {_MEANINGS[usual]}, but {cause}. They may be {_MEANINGS[best]}. "
        f"Look at some samples, and set data.box_format to '{usual}' or '{best}'."
    )
    return usual


def _switch(found: Annotations, usual: BoxFormat, chosen: BoxFormat, reason: str) -> BoxFormat:
    found.warnings.append(
        f"The boxes are read as {_MEANINGS[chosen]}, not as {_MEANINGS[usual]}. {reason}. Look at "
        f"some samples, and set data.box_format to '{chosen}' or '{usual}'."
    )
    return chosen


def _matches_outlines(found: Annotations, box_format: BoxFormat) -> bool:
    if not found.extents:
        return False
    written, extents = (np.array(each, float) for each in zip(*found.extents, strict=True))
    expected = as_xywh(extents, "xyxy")
    error = np.abs(as_xywh(written, box_format) - expected).max(axis=1)
    return bool(np.mean(error <= 0.1 * expected[:, 2:].max(axis=1)) > 0.8)


def _matches_areas(boxes: _Boxes, box_format: BoxFormat) -> bool:
    areas = as_xywh(boxes.numbers, box_format)[:, 2:].prod(axis=1)
    return bool(np.isclose(areas, boxes.areas, rtol=0.01).mean() > 0.9)


def _grow_with_position(boxes: _Boxes) -> bool:
    """Whether the last two numbers follow the first two, as a second corner follows the first."""
    shares = boxes.numbers / np.tile(boxes.room, 2)
    if len(shares) < 8 or boxes.share_that_fit("xyxy") < 1 or shares.std(axis=0).min() < 1e-9:
        return False
    correlations = np.corrcoef(shares.T)
    least = min(0.8, 3 / np.sqrt(len(shares)))  # About three standard errors.
    return bool(min(correlations[0, 2], correlations[1, 3]) > max(least, 0.3))
