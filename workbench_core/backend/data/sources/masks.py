"""Reads a folder of images with a mask for each, paired by name."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    listing_of,
    split_within,
)
from workbench_core.backend.data.sources import folders, idx
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.masks import Masks, read_mask
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_IMAGES = re.compile(r"(?:^|[-_ ])(images?|imgs?|jpegimages)(?=$|[-_ ])")
_MASKS = re.compile(
    r"(?:^|[-_ ])(masks?|labels?|annotations?|ann|gt|trimaps|segmentationclass)(?=$|[-_ ])"
)
_MOST_CLASSES = 1000
_LAYOUT = "Put the images in images/, and PNG masks of the same names in masks/."


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir():
        raise InputError(f"Segmentation reads a folder, and {path} is a file. {_LAYOUT}")
    problems: list[Problem] = []
    pairs = _pairs(path, folders.images_below(path, problems, progress), problems)
    counts: dict[tuple[str, str], dict[int, int]] = {}
    with ThreadPoolExecutor(4, "masks") as pool:
        for start in range(0, len(pairs), 256):
            progress("Reading the masks", start, len(pairs))
            some = pairs[start : start + 256]
            for pair, found in zip(some, pool.map(partial(_count, path), some), strict=True):
                if isinstance(found, str):
                    problems.append(Problem(str(path / pair[0]), found))
                else:
                    counts[pair] = found
    if not counts:
        cause = f" For example, {problems[0].path}: {problems[0].reason}." if problems else ""
        raise InputError(f"{path} has no image with a usable mask.{cause} {_LAYOUT}")
    values, warnings = _class_values(set().union(*counts.values()), options)
    pixels = np.array([[each.get(value, 0) for value in values] for each in counts.values()])
    pictures, masks = (FileStore(path, [pair[n] for pair in counts]) for n in (0, 1))
    splits = [split_within(*name.split("/")[:-1]) or TRAIN for name, _ in counts]
    named = np.array([0, 1] if warnings else values)
    return listing_of(
        pictures,
        Masks(masks, values, pixels),
        splits,
        classes=idx.class_names(path / "classes.txt", named),
        problems=problems,
        warnings=warnings,
    )


def _pairs(root: Path, names: list[str], problems: list[Problem]) -> list[tuple[str, str]]:
    """Two files belong together where their paths agree, apart from words such as `masks`."""
    pictures: dict[tuple[str, ...], list[str]] = {}
    masks: dict[tuple[str, ...], str] = {}
    for name in names:
        *above, stem = name.casefold().rpartition(".")[0].split("/")
        bare = re.sub(r"[-_.](mask|gt|seg|label)$", "", stem)
        plain = (_IMAGES.sub("", _MASKS.sub("", part)).strip("-_ ") for part in above)
        key = (*filter(None, plain), bare)
        roles = [bool(_MASKS.search(p)) for p in above if _MASKS.search(p) or _IMAGES.search(p)]
        if bare != stem or roles[-1:] == [True]:
            masks[key] = name
        elif "segmentationobject" not in above:  # VOC's instances, which are neither.
            pictures.setdefault(key, []).append(name)
    pairs = []
    for key, alike in pictures.items():
        if key in masks and not alike[1:]:
            pairs.append((alike[0], masks[key]))
        else:
            reason = "another image has the same name" if key in masks else "it has no mask"
            problems += [Problem(str(root / name), reason) for name in alike]
    problems += [
        Problem(str(root / masks[k]), "it has no image") for k in masks if k not in pictures
    ]
    return pairs


def _count(root: Path, pair: tuple[str, str]) -> dict[int, int] | str:
    """The mask's pixels of each value, or why the pair cannot be used."""
    files, stamps = [root / name for name in pair], []
    with suppress(OSError):
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return _counted(*map(str, files), tuple(stamps))


@lru_cache(maxsize=2**17)
def _counted(picture: str, mask: str, stamps: object) -> dict[int, int] | str:
    try:
        values, size = read_mask(mask), images.header(picture)[1:]
    except BadSample as error:
        return str(error)
    if values.shape != size:
        return "it is {1}x{0}, but its mask is {3}x{2}".format(*size, *values.shape)
    counts = np.bincount(values.ravel())
    return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}


def _class_values(seen: set[int], options: DataOptions) -> tuple[list[int], list[str]]:
    ignored = options.ignore_index
    if ignored == "auto" and seen == {0, 255}:
        return [0, 255], [
            "The masks hold only 0 and 255, so 255 is taken as a class. Set data.ignore_index "
            'to "none" to confirm that.'
        ]
    values = sorted(seen - {255 if ignored == "auto" else ignored})
    if not 2 <= len(values) <= _MOST_CLASSES:
        raise InputError(
            f"The masks hold {len(values):,} distinct values, and segmentation needs 2 to "
            f"{_MOST_CLASSES:,}. Check them, and data.ignore_index."
        )
    return values, []
