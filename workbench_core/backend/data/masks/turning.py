"""Lines masks up with images that EXIF turns."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.masks.pairing import Pair
from workbench_core.backend.data.masks.remarks import Remarks, counted
from workbench_core.backend.data.masks.survey import PairReader, Survey
from workbench_core.backend.data.problems import BadSample
from workbench_core.spec.experiment.data_options import DataOptions

UPRIGHT = 1
_SIDEWAYS = (5, 6, 7, 8)


class _Shapes(NamedTuple):
    image_size: tuple[int, int]
    """Of the upright image."""
    orientation: int
    """The image's EXIF orientation, or `UPRIGHT` if the mask has one of its own."""


def turned(mask: np.ndarray, orientation: int) -> np.ndarray:
    """Turns a mask as an image with that EXIF orientation is turned."""
    if orientation in _SIDEWAYS:
        mask = mask.T
    if orientation in (2, 3, 6, 7):
        mask = mask[:, ::-1]
    if orientation in (3, 4, 7, 8):
        mask = mask[::-1]
    return mask


def find_turns(
    reader: PairReader, surveys: Mapping[Pair, Survey], options: DataOptions, remarks: Remarks
) -> dict[Pair, int]:
    """The orientation by which each mask must be turned. Pairs of two sizes are left out."""
    turns: dict[Pair, int] = {}
    undecided: dict[Pair, int] = {}
    frames_seen = set()
    for pair, (size, orientation) in reader.read(list(surveys), _shapes).items():
        mask_size = surveys[pair].size
        stored_size = size[::-1] if orientation in _SIDEWAYS else size
        if mask_size not in (size, stored_size):
            reader.leave_out(pair, describe_mismatch(size, mask_size))
        elif orientation == UPRIGHT:
            turns[pair] = UPRIGHT
        elif stored_size == size:
            turns[pair], undecided[pair] = UPRIGHT, orientation
        else:
            turns[pair] = UPRIGHT if mask_size == size else orientation
            frames_seen.add("upright" if mask_size == size else "stored")
    if count := sum(turn != UPRIGHT for turn in turns.values()):
        remarks.notes.append(
            f"EXIF turns {counted(count, 'image')} whose masks have the size of the stored pixels, "
            "so the masks are turned with them."
        )
    if undecided:
        frame = options.mask_frame
        if frame == "auto":
            frame = "stored" if frames_seen == {"stored"} else "upright"
        if frame == "stored":
            turns |= undecided
        example = next(iter(undecided)).image
        remarks.guess(
            f"EXIF turns {counted(len(undecided), 'image')}, such as {example}, whose masks "
            f"would fit either way. They are taken as drawn on the {frame} image.",
            'Look at the samples, and set data.mask_frame to "upright" or "stored".',
            confirmed=options.mask_frame != "auto" or len(frames_seen) == 1,
        )
    return turns


def describe_mismatch(image_size: tuple[int, ...], mask_size: tuple[int, ...]) -> str:
    return f"it is {image_size[1]}x{image_size[0]}, but its mask is {mask_size[1]}x{mask_size[0]}"


def _shapes(image: str, mask: str) -> _Shapes:
    _, height, width = images.header(image)
    orientation = _orientation(image)
    if orientation != UPRIGHT and _orientation(mask) != UPRIGHT:
        orientation = UPRIGHT
    return _Shapes((height, width), orientation)


def _orientation(path: str) -> int:
    with suppress(BadSample), images.open_image(path) as image:
        return images._orientation(image)
    return UPRIGHT
