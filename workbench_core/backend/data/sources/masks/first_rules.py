"""Reads masks as the first release did, so that its runs keep their samples and classes.

It knew fewer names, took every value of a mask as it stood, and read no colours.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample, first_problem, problem
from workbench_core.backend.data.sources import idx
from workbench_core.backend.data.sources.image_files import images_below
from workbench_core.backend.data.sources.masks.pairing import Pair
from workbench_core.backend.data.sources.masks.survey import PairReader
from workbench_core.backend.data.sources.masks.turning import describe_mismatch
from workbench_core.backend.data.splits import TRAIN, split_within
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.targets.masks import Masks
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_IMAGES_WORD = re.compile(r"(?:^|[-_ ])(images?|imgs?|jpegimages)(?=$|[-_ ])")
_MASKS_WORD = re.compile(
    r"(?:^|[-_ ])(masks?|labels?|annotations?|ann|gt|trimaps|segmentationclass)(?=$|[-_ ])"
)
_MASK_ENDING = re.compile(r"[-_.](mask|gt|seg|label)$")


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    problems: list[SampleProblem] = []
    pairs = _pair_up(path, images_below(path, problems, progress), problems)
    counts = PairReader(path, problems, progress).read(pairs, _count_values)
    seen = {value for each in counts.values() for value in each}
    if options.ignore_index == "auto" and seen == {0, 255}:
        values, lines_of_names = [0, 255], [0, 1]
    else:
        ignored = 255 if options.ignore_index == "auto" else options.ignore_index
        values = lines_of_names = sorted(seen - {ignored})
    if not 2 <= len(values) <= 1000:
        raise InputError(
            f"By the first release's rules, the masks in {path} hold {len(values):,} classes."
            f"{first_problem(problems)} Restore the data of the run, or remove data.rules."
        )
    classes = idx.class_names(path / "classes.txt", np.array(lines_of_names))
    pixel_counts = np.array([[each.get(value, 0) for value in values] for each in counts.values()])
    label_of_value = np.full(65_536, IGNORED, np.int16)
    label_of_value[values] = np.arange(len(values))
    masks = FileStore(path, [pair.mask for pair in counts])
    read_labels = partial(_labels, masks, label_of_value)
    splits = [split_within(*pair.image.split("/")[:-1]) or TRAIN for pair in counts]
    return Listing(
        FileStore(path, [pair.image for pair in counts]),
        Images(),
        Masks(masks, read_labels, classes, {"mask_values": list(values)}, pixel_counts),
        np.array(splits, np.int8),
        problems=problems,
        options_used=("ignore_index",),
        layouts=["images with masks, by the first release's rules"],
    )


def _pair_up(root: Path, names: list[str], problems: list[SampleProblem]) -> list[Pair]:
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
            pairs.append(Pair(namesakes[0], mask_by_key[key]))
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


def _values(path: str) -> np.ndarray:
    with images.open_image(path) as image:
        if image.format == "JPEG":
            raise BadSample("its mask is a JPEG")
        try:
            values = np.asarray(image)
        except Exception as error:  # Pillow's decoders raise many kinds of error.
            raise BadSample(f"its mask cannot be decoded: {first_line(error)}") from None
    if values.ndim == 3:
        if values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
            raise BadSample("its mask holds colours")
        values = values[..., 0]
    if values.dtype.kind == "f" or not 0 <= values.min() <= values.max() <= 65_535:
        raise BadSample("its mask must hold whole numbers from 0 to 65535")
    return values.astype(np.uint16)


def _count_values(image: str, mask: str) -> dict[int, int]:
    values = _values(mask)
    size = images.header(image, first_rules=True)[1:]
    if values.shape != size:
        raise BadSample(describe_mismatch(size, values.shape))
    counts = np.bincount(values.ravel())
    return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}


def _labels(masks: FileStore, label_of_value: np.ndarray, index: int) -> np.ndarray:
    return label_of_value[_values(masks.name(index))]
