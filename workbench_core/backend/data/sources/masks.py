"""Reads a folder of images with a mask for each, paired by name."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample, first_problem, problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import idx
from workbench_core.backend.data.sources.image_files import images_below
from workbench_core.backend.data.splits import TRAIN, split_within
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.masks import Masks, read_mask
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import MASK_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_IMAGES_WORD = re.compile(r"(?:^|[-_ ])(images?|imgs?|jpegimages)(?=$|[-_ ])")
_MASKS_WORD = re.compile(
    r"(?:^|[-_ ])(masks?|labels?|annotations?|ann|gt|trimaps|segmentationclass)(?=$|[-_ ])"
)
_MASK_ENDING = re.compile(r"[-_.](mask|gt|seg|label)$")
_MOST_CLASSES = 1000
_CHUNK = 256
_LAYOUT = "Put the images in images/, and PNG masks of the same names in masks/."

_PixelCounts = dict[int, int]
"""How many pixels of a mask have each value."""


class _Pair(NamedTuple):
    image: str
    mask: str


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir():
        raise InputError(f"Segmentation reads a folder, and {path} is a file. {_LAYOUT}")
    problems: list[SampleProblem] = []
    pairs = _pair_up(path, images_below(path, problems, progress), problems)
    counts = _count_all(path, pairs, problems, progress)
    if not counts:
        raise InputError(
            f"{path} has no image with a usable mask.{first_problem(problems)} {_LAYOUT}"
        )
    seen = {value for each in counts.values() for value in each}
    warnings = []
    if options.ignore_index == "auto" and seen == {0, 255}:
        values, lines_of_names = [0, 255], [0, 1]
        warnings.append(
            "The masks hold only 0 and 255, so 255 is taken as a class. Set data.ignore_index "
            'to "none" to confirm that.'
        )
    else:
        values = lines_of_names = _class_values(seen, options)
    classes = idx.class_names(path / "classes.txt", np.array(lines_of_names))
    pixel_counts = np.array([[each.get(value, 0) for value in values] for each in counts.values()])
    splits = [split_within(*pair.image.split("/")[:-1]) or TRAIN for pair in counts]
    return Listing(
        FileStore(path, [pair.image for pair in counts]),
        Images(),
        Masks(FileStore(path, [pair.mask for pair in counts]), classes, values, pixel_counts),
        np.array(splits, np.int8),
        problems=problems,
        warnings=warnings,
        options_used=MASK_OPTIONS,
    )


def _pair_up(root: Path, names: list[str], problems: list[SampleProblem]) -> list[_Pair]:
    """Two files belong together if their paths agree, apart from words such as `masks`."""
    images_by_key: dict[tuple[str, ...], list[str]] = {}
    mask_by_key: dict[tuple[str, ...], str] = {}
    for name in names:
        *parents, stem = name.casefold().rpartition(".")[0].split("/")
        bare_stem = _MASK_ENDING.sub("", stem)
        key = (*filter(None, map(_without_role_words, parents)), bare_stem)
        if bare_stem != stem or _in_mask_folder(parents):
            mask_by_key[key] = name
        elif "segmentationobject" not in parents:  # Pascal VOC's instance masks are not used.
            images_by_key.setdefault(key, []).append(name)
    pairs = []
    for key, namesakes in images_by_key.items():
        if key not in mask_by_key:
            problems += [problem(root / name, "it has no mask") for name in namesakes]
        elif len(namesakes) > 1:
            reason = "another image has the same name"
            problems += [problem(root / name, reason) for name in namesakes]
        else:
            pairs.append(_Pair(namesakes[0], mask_by_key[key]))
    for key, name in mask_by_key.items():
        if key not in images_by_key:
            problems.append(problem(root / name, "it has no image"))
    return pairs


def _without_role_words(folder: str) -> str:
    return _IMAGES_WORD.sub("", _MASKS_WORD.sub("", folder)).strip("-_ ")


def _in_mask_folder(parents: list[str]) -> bool:
    """The innermost folder that is named for images or for masks decides."""
    for folder in reversed(parents):
        if _MASKS_WORD.search(folder):
            return True
        if _IMAGES_WORD.search(folder):
            return False
    return False


def _count_all(
    root: Path, pairs: list[_Pair], problems: list[SampleProblem], progress: Progress
) -> dict[_Pair, _PixelCounts]:
    """Reads every mask. The pairs that cannot be used go into `problems` instead."""
    counts = {}
    with ThreadPoolExecutor(4, "masks") as pool:
        for start in range(0, len(pairs), _CHUNK):
            progress("Reading the masks", start, len(pairs))
            chunk = pairs[start : start + _CHUNK]
            for pair, result in zip(chunk, pool.map(partial(_count, root), chunk), strict=True):
                if isinstance(result, str):
                    problems.append(problem(root / pair.image, result))
                else:
                    counts[pair] = result
    return counts


def _count(root: Path, pair: _Pair) -> _PixelCounts | str:
    """The mask's pixel counts, or why the pair cannot be used."""
    image, mask = root / pair.image, root / pair.mask
    stamps = []
    with suppress(OSError):
        stamps = [(stat.st_size, stat.st_mtime_ns) for stat in (image.stat(), mask.stat())]
    return _count_cached(str(image), str(mask), tuple(stamps))


@lru_cache(maxsize=2**17)
def _count_cached(image: str, mask: str, stamps: object) -> _PixelCounts | str:
    """`stamps` is only part of the cache's key, so that a changed file is read again."""
    try:
        values = read_mask(mask)
        _, height, width = images.header(image)
    except BadSample as error:
        return str(error)
    if values.shape != (height, width):
        return f"it is {width}x{height}, but its mask is {values.shape[1]}x{values.shape[0]}"
    counts = np.bincount(values.ravel())
    return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}


def _class_values(seen: set[int], options: DataOptions) -> list[int]:
    ignored = 255 if options.ignore_index == "auto" else options.ignore_index
    values = sorted(seen - {ignored})
    if not 2 <= len(values) <= _MOST_CLASSES:
        raise InputError(
            f"The masks hold {len(values):,} distinct values, and segmentation needs 2 to "
            f"{_MOST_CLASSES:,}. Check them, and data.ignore_index."
        )
    return values


READER = Reader(read, (Images,))
