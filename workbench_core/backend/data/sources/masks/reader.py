"""Reads a folder of images with a mask for each. The modules beside it make each decision."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data.images import turned
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.image_files import ImageFiles
from workbench_core.backend.data.sources.masks import doubts, first_rules
from workbench_core.backend.data.sources.masks.class_table import find_table
from workbench_core.backend.data.sources.masks.classes import Classes, find_classes
from workbench_core.backend.data.sources.masks.codes import COLOUR, spell_code
from workbench_core.backend.data.sources.masks.leftovers import list_folders, report_leftovers
from workbench_core.backend.data.sources.masks.legend import Legend
from workbench_core.backend.data.sources.masks.names import File
from workbench_core.backend.data.sources.masks.pairing import Pair, Pairing, matches, pair_up
from workbench_core.backend.data.sources.masks.palettes import read_by_colour
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.backend.data.sources.masks.split_lists import find_splits
from workbench_core.backend.data.sources.masks.survey import PairReader, Survey, survey_mask
from workbench_core.backend.data.sources.masks.turning import UPRIGHT, find_turns
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.masks import Masks
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import MASK_OPTIONS, DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored

_LAYOUT = "Put the images in images/, and masks of the same names in masks/."
_ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".nii", ".nii.gz")
_SMALL_NUMBERS = 32
"""Values below this are class numbers, since nobody could see them as grey levels."""


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if not path.is_dir():
        raise InputError(f"Segmentation reads a folder, and {path} is a file. {_LAYOUT}")
    if options.first_rules:
        return first_rules.read(path, options, progress)
    remarks = Remarks()
    files = ImageFiles(path, progress)
    pairing = _find_pairs(files, options)
    problems = [*_problems_among(files, pairing.pairs), *report_leftovers(path, pairing, remarks)]
    splits = find_splits(path, pairing.pairs, files.other_files)
    if unlisted := len(pairing.pairs) - len(splits.of_pair):
        what = f"{counted(unlisted, 'image')} with masks"
        remarks.ignored.append(Ignored(what=what, reason="in none of the lists of the splits"))
        remarks.warnings.append(f"Left out {what} that {' and '.join(splits.lists)} do not list.")

    reader = PairReader(path, problems, progress)
    surveys = _of_one_kind(reader.read(list(splits.of_pair), survey_mask, False), reader)
    turns = find_turns(reader, surveys, options, remarks)
    if not turns:
        raise InputError(f"{path} has no image with a usable mask.{first_problem(problems)}")
    surveys = {pair: surveys[pair] for pair in turns}
    by_colour = read_by_colour(list(surveys.values()), options, remarks)
    if by_colour:
        surveys |= reader.read([p for p in surveys if surveys[p].palette], survey_mask, True)
    table = find_table(path, {File.at(pair.mask).folder for pair in surveys})
    classes = find_classes(surveys, by_colour, table, options, remarks)

    pairs = list(surveys)
    pixel_counts = _pixel_counts(classes, reader)
    doubts.check_presence(classes, pixel_counts, remarks)
    doubts.remark_on_values(classes, reader, options, remarks)
    doubts.remark_on_ignored(classes, pixel_counts, options, remarks)
    doubts.remark_on_conventions(classes, [pair.mask for pair in pairs], options, remarks)
    other_files = [path / name for name in splits.lists] + ([table.path] if table else [])
    files.other_files -= set(map(files.name_of, other_files))
    return Listing(
        FileStore(path, [pair.image for pair in pairs]),
        Images(),
        _targets(path, classes, list(turns.values()), pixel_counts),
        np.array([splits.of_pair[pair] for pair in pairs], np.int8),
        problems=problems,
        warnings=remarks.warnings,
        options_used=MASK_OPTIONS,
        layouts=[_layout(min(pairs, key=splits.of_pair.__getitem__), splits.lists)],
        notes=remarks.notes,
        ignored=[*remarks.ignored, *files.ignored_files()],
        other_files=other_files,
    )


def _find_pairs(files: ImageFiles, options: DataOptions) -> Pairing:
    """Raises `InputError` if there are none."""
    root = files.root
    names = files.below(root)
    if not names:
        raise InputError(
            f"There are no images in or below {root}.{first_problem(files.problems)} {_LAYOUT}"
        )
    pattern = options.mask_files
    if pattern != "auto" and not any(matches(name, pattern) for name in names):
        raise InputError(
            f"No file in {root} fits data.mask_files, which is {pattern[:80]!r}. Give the name of "
            f"a folder, or a pattern such as *_mask.png. One of the files is {names[-1]}.",
            "data.mask_files",
        )
    pairing = pair_up(names, pattern)
    if pairing.pairs:
        return pairing
    if pairing.namesakes:
        first, *_, last = pairing.namesakes
        why = f"Several images claim each mask, such as {first.path} and {last.path}. Keep one."
    elif pairing.without_image and pairing.without_mask:
        image, mask = pairing.without_mask[0], pairing.without_image[0]
        why = (
            f"The names of images such as {image.path} fit no mask's, such as {mask.path}. If "
            "each object has a mask of its own, merge those of each image into one."
        )
    elif arrays := [name for name in files.other_files if name.endswith(_ARRAY_SUFFIXES)]:
        why = f"If files such as {min(arrays)} are the masks, save them as PNG or TIFF."
    else:
        why = (
            "Choose the folder that holds both, and if the masks have unusual names, give their "
            "folder or a pattern in data.mask_files."
        )
    raise InputError(f"{root} has no image with a mask. {why} {_LAYOUT}")


def _problems_among(files: ImageFiles, pairs: Sequence[Pair]) -> list[SampleProblem]:
    """A file of an unread format is a fault among the samples, but not in a manual beside them."""
    folders = {files.root / File.at(name).folder for pair in pairs for name in pair}
    paths = ((each, Path(each.path)) for each in files.problems)
    return [each for each, path in paths if path.parent in folders or path.is_dir()]


def _of_one_kind(surveys: dict[Pair, Survey], reader: PairReader) -> dict[Pair, Survey]:
    """Leaves out the masks whose values cannot be matched with those of the others."""
    numbered = {pair for pair, each in surveys.items() if 0 < each.top < _SMALL_NUMBERS}
    reasons = {
        pair: "its mask is a JPEG of class numbers, which JPEG has mixed up for good; export the "
        "masks again from the labelling tool, as PNG"
        for pair in numbered
        if surveys[pair].is_jpeg
    }
    numbered = {pair for pair in numbered if not surveys[pair].palette and pair not in reasons}
    coloured = {pair for pair, each in surveys.items() if each.top >= COLOUR and not each.is_jpeg}
    if len(numbered) >= len(coloured):
        reasons |= dict.fromkeys(coloured, "its mask holds colours, but the others class numbers")
    else:
        reasons |= dict.fromkeys(numbered, "its mask holds class numbers, but the others colours")
    for pair in surveys:
        if pair in reasons:
            reader.leave_out(pair, reasons[pair])
    return {pair: each for pair, each in surveys.items() if pair not in reasons}


def _pixel_counts(classes: Classes, reader: PairReader) -> np.ndarray:
    """Masks x classes. A mask is read again only if its survey does not settle every pixel."""
    class_count = len(classes.codes)
    counts = {}
    for pair, (census, _, _, (height, width)) in classes.surveys.items():
        labels = classes.legend.labels_of(census.codes)
        if labels is not None and census.total == height * width:
            counts[pair] = np.bincount(labels[labels >= 0], census.pixels[labels >= 0], class_count)
    unsettled = [pair for pair in classes.surveys if pair not in counts]
    counts |= reader.read(unsettled, _count_labels, classes.legend, class_count)
    nothing = np.zeros(class_count)  # For a file that has become unreadable since its survey.
    return np.array([counts.get(pair, nothing) for pair in classes.surveys], np.int64)


def _count_labels(image: str, mask: str, legend: Legend, class_count: int) -> np.ndarray:
    labels = legend.read(mask)
    return np.bincount(labels[labels >= 0], minlength=class_count)


def _targets(root: Path, classes: Classes, turns: list[int], pixel_counts: np.ndarray) -> Masks:
    store = FileStore(root, [pair.mask for pair in classes.surveys])
    read_labels = partial(_read_labels, store, classes.legend, turns)
    turns_digest = bytes(turns) if set(turns) != {UPRIGHT} else b""
    details: Details = {"mask_values": list(classes.codes)}
    if max(classes.codes) >= COLOUR:
        details = {"mask_colours": [spell_code(code, as_colour=True) for code in classes.codes]}
    return Masks(store, read_labels, classes.names, details, pixel_counts, turns_digest)


def _read_labels(store: FileStore, legend: Legend, turns: list[int], index: int) -> np.ndarray:
    labels = legend.read(store.name(index))
    return turned(labels[..., None], turns[index])[..., 0]


def _layout(example: Pair, lists: Sequence[str]) -> str:
    image, mask = example
    layout = f"images with masks, such as {image} with {mask}"
    if lists:
        return f"{layout}, and the splits listed in {list_folders([File.at(lists[0]).folder])}"
    return layout


READER = Reader(read, (Images,))
