"""Chooses among the annotations that a source holds, reads them, and lists the result."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.boxes import coco, voc, yolo
from workbench_core.backend.data.sources.boxes.annotations import Annotations
from workbench_core.backend.data.sources.boxes.checks import NO_OUTLINE, checked_scenes
from workbench_core.backend.data.sources.boxes.leftovers import leftovers
from workbench_core.backend.data.sources.boxes.survey import (
    geometry_of,
    looks_like_coco,
    looks_like_yolo,
)
from workbench_core.backend.data.sources.boxes.tree import (
    ANNOTATION_WORDS,
    Tree,
    comparable,
    folder_of,
)
from workbench_core.backend.data.sources.boxes.yolo_config import CONFIG_SUFFIXES
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.objects import Objects
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


class _Format(NamedTuple):
    """One way of writing annotations."""

    title: str
    files_in: Callable[[Tree], list[str]]
    read: Callable[[Tree, list[str], DataOptions, bool, Progress], Annotations]
    options: tuple[str, ...]
    """The options that apply to this format alone."""


_FORMATS = {
    "coco": _Format("COCO", coco.files_in, coco.read, ("annotation_files",)),
    "voc": _Format("Pascal VOC", voc.files_in, voc.read, ("keep_difficult",)),
    "yolo": _Format("YOLO", yolo.files_in, yolo.read, ("missing_labels",)),
}
"""By the values of `data.annotation_format`, with the preferred ones first."""
_SHARED_OPTIONS = ("annotation_format", "box_format", "box_units", "box_frame", "encoding")


class _Choice(NamedTuple):
    """The annotations that are read, and the others that were found."""

    name: str
    files: list[str]
    found: dict[str, list[str]]
    """The files of every format that the source has, by the format's name."""


def read(path: Path, options: DataOptions, progress: Progress, with_masks: bool = False) -> Listing:
    if find_spec("pycocotools") is None:
        raise InputError("pycocotools is not installed. Install Trickbench with its 'coco' extra.")
    tree = _tree_of(path, options.first_rules, progress)
    choice = _choose(path, tree, options, with_masks)
    chosen = _FORMATS[choice.name]
    found = chosen.read(tree, choice.files, options, with_masks, progress)
    scenes = checked_scenes(found, options, with_masks, progress)
    found.warnings[:0] = _dropped_warnings(found)
    if not len(scenes.objects.boxes):
        raise _nothing_usable(path, found)
    if not options.first_rules:
        _report_unused(tree, choice, found, options)
        found.warnings += _similar_class_warnings(found.classes)

    splits = np.array([image.split or TRAIN for image in found.images], np.int8)
    is_one_split = len(found.files) == 1 if options.first_rules else len(set(splits)) == 1
    if is_one_split:
        splits[:] = TRAIN
    store = FileStore(tree.root, [image.name for image in found.images])
    files = [tree.root / file for file in dict.fromkeys(found.files) if file != tree.source_file]
    return Listing(
        store,
        Images(),
        Objects(store, found.classes, scenes, with_masks, files, options.first_rules),
        splits,
        problems=[*tree.problems, *found.problems],
        warnings=found.warnings,
        options_used=(*_SHARED_OPTIONS, *chosen.options),
        layouts=[found.layout],
        notes=found.notes,
        ignored=found.ignored,
    )


def _tree_of(path: Path, first_rules: bool, progress: Progress) -> Tree:
    """An empty tree, whose root is above a folder of annotations so that it holds the images."""
    root = path if path.is_dir() else path.parent
    name = root.name.lower()
    may_lack_images = path.is_dir() and name in ANNOTATION_WORDS and not first_rules
    if name == "annotations" or (
        may_lack_images and not any(map(is_image_name, walk(root, "", [])))
    ):
        root = root.parent
    source_file = None if path.is_dir() else path.relative_to(root).as_posix()
    return Tree(root, source_file, progress)


def _choose(path: Path, tree: Tree, options: DataOptions, with_masks: bool) -> _Choice:
    """Fills the tree with the files that matter, and chooses the annotations among them."""
    if tree.source_file is not None:
        return _choose_for_file(tree.source_file, tree, options)
    if options.first_rules:
        paths = coco.files_by_first_rules(path)
        return _Choice("coco", [each.relative_to(tree.root).as_posix() for each in paths], {})
    tree.add_folder("")
    found = {name: files for name, each in _FORMATS.items() if (files := each.files_in(tree))}
    inside = "" if path == tree.root else f"{path.name}/"
    offered = {name: [each for each in found[name] if each.startswith(inside)] for name in found}
    offered = {name: files for name, files in offered.items() if files}
    if options.annotation_files and options.annotation_format in ("auto", "coco"):
        return _Choice("coco", _named_files(path, inside, options), found)
    if not offered:
        return _Choice("coco", [_only_json(path, tree)], found)
    name: str = options.annotation_format
    if name == "auto":
        names = list(offered)
        if with_masks:
            names.sort(key=lambda each: not _has_outlines(tree, offered[each]))
        name = names[0]
    elif name not in offered:
        raise InputError(
            f"{path} holds no {_FORMATS[name].title} annotations. Set data.annotation_format to "
            f"{' or '.join(offered)}.",
            "data.annotation_format",
        )
    return _Choice(name, offered[name], found)


def _choose_for_file(file: str, tree: Tree, options: DataOptions) -> _Choice:
    path = tree.root / file
    suffix = path.suffix.lower()
    if suffix == ".xml" or (suffix == ".txt" and looks_like_yolo(path)):
        raise InputError(
            f"{path} annotates one image at most. Name the folder that holds all the images and "
            "their annotations."
        )
    is_yolo = suffix in (*CONFIG_SUFFIXES, ".txt") and not looks_like_coco(path)
    name = "yolo" if is_yolo else "coco"
    if options.annotation_format not in ("auto", name):
        raise InputError(
            f"{path} is read as {_FORMATS[name].title}, but data.annotation_format is "
            f"{options.annotation_format}. Set that to auto, or name the folder.",
            "data.annotation_format",
        )
    if is_yolo:
        tree.add_folder("")
    return _Choice(name, [file], {})


def _named_files(folder: Path, inside: str, options: DataOptions) -> list[str]:
    files = []
    for name in dict.fromkeys(options.annotation_files):
        if not os.path.isfile(folder / name):  # noqa: PTH113 - it never raises
            raise InputError(
                f"data.annotation_files names {name}, which is no file in {folder}. Give each "
                "file's path from that folder.",
                "data.annotation_files",
            )
        files.append(inside + Path(os.path.relpath(folder / name, folder)).as_posix())
    return files


def _only_json(path: Path, tree: Tree) -> str:
    """A lone JSON file is read as COCO, so that the message can say what is wrong with it."""
    files = tree.ending_in(".json")
    if len(files) == 1:
        return files[0]
    others = tree.ending_in(".json", ".xml", ".csv")
    example = f" Files such as {others[0]} are in none of these formats." if others else ""
    raise InputError(
        f"{path} holds no annotations of boxes: no COCO JSON, no Pascal VOC XML and no YOLO text "
        f"files.{example} Name the folder that holds both the images and their annotations, or "
        "export them in one of these formats."
    )


def _has_outlines(tree: Tree, files: list[str]) -> bool:
    return any(geometry_of(tree.root / file) == "outlines" for file in files[:20])


def _dropped_warnings(found: Annotations) -> Iterator[str]:
    for reason, count in (+found.dropped).items():
        example = f", as in {found.examples[reason]}," if reason in found.examples else ""
        yield f"Annotations that {reason}{example} are left out: {count:,}."


def _nothing_usable(path: Path, found: Annotations) -> InputError:
    if found.dropped[NO_OUTLINE]:
        return InputError(
            f"{path} has boxes, but no usable outlines of objects. Set task to detection, or "
            "export the annotations with their polygons or masks.",
            "task",
        )
    cause = "".join(f" {warning}" for warning in found.warnings[:2]) + first_problem(found.problems)
    return InputError(f"{path} has no usable annotations.{cause or ' It lists none.'}")


def _report_unused(tree: Tree, choice: _Choice, found: Annotations, options: DataOptions) -> None:
    """Says which format is used, and lists everything else as ignored."""
    reasons: dict[str, str] = {}
    if tree.source_file is not None and choice.name == "coco":
        tree.add_contents({folder_of(image.name) for image in found.images}, is_image_name)
        tree.add_contents([folder_of(tree.source_file)], lambda name: name.endswith(".json"))
        reasons = dict.fromkeys(coco.files_in(tree), "data.source names another file, not a folder")
    title = _FORMATS[choice.name].title
    for name, files in choice.found.items():
        if name == choice.name:
            reasons |= dict.fromkeys(files, "not among the annotations of any split that is used")
            continue
        other = _FORMATS[name].title
        reasons |= dict.fromkeys(files, f"{other} annotations, while those of {title} are used")
        sentence = (
            f"The source also has {other} annotations, and those of {title} are used. Set "
            f"data.annotation_format to '{choice.name}' or '{name}' to choose."
        )
        has_more = len(files) > 1.1 * len(found.images) + 5
        is_doubtful = has_more and options.annotation_format == "auto"
        (found.warnings if is_doubtful else found.notes).append(sentence)
    found.ignored += leftovers(tree, found, reasons)


def _similar_class_warnings(classes: list[str]) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in classes:
        if len(name) > 1:  # In a set of letters, A and a are different classes.
            spellings[comparable(name).replace("_", " ")].append(name)
    if similar := [names for names in spellings.values() if len(names) > 1]:
        yield (
            f"'{similar[0][0]}' and '{similar[0][1]}' are taken as two classes. If they are one, "
            "spell it the same way in all annotations."
        )


# torchvision's detectors take only images with three channels.
BOXES_READER = Reader(read, (Images,), channels=3)
MASKS_READER = Reader(partial(read, with_masks=True), (Images,), channels=3)
