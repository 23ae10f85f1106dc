"""Lines masks up with images that EXIF turns."""

from collections.abc import Mapping
from typing import NamedTuple

from workbench_core.backend.data import images
from workbench_core.backend.data.sources.masks.pairing import Pair
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.backend.data.sources.masks.survey import PairReader, Survey
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted

UPRIGHT = 1
_SIDEWAYS = (5, 6, 7, 8)


class _Shapes(NamedTuple):
    image_size: tuple[int, int]
    """Of the upright image."""
    orientation: int
    """The image's EXIF orientation, or `UPRIGHT` if the mask has one of its own."""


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
    facts = images.facts_of(image)
    if facts.orientation == UPRIGHT or images.facts_of(mask).orientation != UPRIGHT:
        return _Shapes(facts.shape[1:], UPRIGHT)
    return _Shapes(facts.shape[1:], facts.orientation)
