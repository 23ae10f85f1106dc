"""Takes each image's class from the folder that it lies in."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.sources import beside, table
from workbench_core.backend.data.sources.file_names import classes_in_names
from workbench_core.backend.data.sources.folder_doubts import doubts_about
from workbench_core.backend.data.sources.folder_names import (
    is_container,
    split_meant,
    split_mentioned,
    subject_of,
)
from workbench_core.backend.data.sources.image_files import ImageFiles
from workbench_core.backend.data.sources.labelled_files import LabelledFiles
from workbench_core.backend.data.sources.listed_splits import split_by_lists
from workbench_core.backend.data.sources.split_folders import SplitFolders
from workbench_core.backend.data.splits import TRAIN
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_MASK_ENDING = re.compile(r"[-_.]mask(_\d+)?$", re.IGNORECASE)
_MASK_FOLDERS = ("mask", "masks")
_NO_CLASS = "they lie in no class folder"


def read_class_folders(
    images: ImageFiles, splits: SplitFolders, options: DataOptions
) -> LabelledFiles:
    labelled = LabelledFiles(images, "a folder for each class")
    labelled.leave_out_folders(splits.others)
    top = splits.folders[0].path
    undivided = len(splits.folders) == 1 and not options.first_rules
    if undivided and (inverted := sorted(_splits_within_classes(top))):
        for split, class_name, folder in inverted:
            _add_class(labelled, folder, class_name, split, options)
        return labelled
    for split, folder in splits.folders:
        if split != TRAIN and not options.first_rules and _lacks_class_folders(folder, labelled):
            _add_held_out(labelled, folder, split, options)
            continue
        labelled.leave_out(len(images.directly_in(folder)), folder, _NO_CLASS)
        class_names = contents_of(folder).folders
        may_hold_copy = options.layout == "auto" and not options.first_rules
        for name in class_names:
            if may_hold_copy and _is_nested_copy(folder / name, class_names):
                count = len(images.below(folder / name))
                labelled.leave_out(count, folder / name, "that folder repeats the class folders")
            else:
                _add_class(labelled, folder / name, name, split, options)
    if undivided:
        above = [folder for folder in top.parents if folder.is_relative_to(images.root)]
        split_by_lists(labelled, [top, *above, *splits.passed])
    if options.layout == "auto" and labelled.names:
        labelled.warnings += doubts_about(labelled, top, options)
    return labelled


def _is_nested_copy(folder: Path, class_names: list[str]) -> bool:
    """Some archives hold their data twice, as in flowers/rose and flowers/flowers/rose."""
    inside = contents_of(folder).folders
    if len(inside) < 2 or len(inside) != len(class_names) - 1:
        return False
    return {*inside, folder.name} == set(class_names)


def _splits_within_classes(top: Path) -> Iterator[tuple[int, str, Path]]:
    """Each folder's split and class, if all are named like `cat/train` or like `cat_train`."""
    found = []
    for name in contents_of(top).folders:
        subfolders, files = contents_of(top / name)
        if subfolders and not files:
            if any(len(contents_of(top / name / each).folders) > 1 for each in subfolders):
                return  # These are whole data sets, each with classes of its own.
            found += [(split_meant(each), name, top / name / each) for each in subfolders]
        else:
            found.append((split_mentioned(name), subject_of(name), top / name))
    named = [(split, name, folder) for split, name, folder in found if split is not None and name]
    training_classes = {name for split, name, _ in named if split == TRAIN}
    if (
        len(named) == len(found)
        and len(training_classes) == len({name for _, name, _ in named}) > 1
    ):
        yield from named


def _add_class(
    labelled: LabelledFiles, folder: Path, class_name: str, split: int, options: DataOptions
) -> None:
    names = labelled.images.below(folder)
    if not names:
        labelled.warnings.append(f"{folder} holds no images, so it is not a class.")
    masks = set() if options.first_rules else _masks_among(names, labelled.images.name_of(folder))
    classes = ["" if name in masks else class_name for name in names]
    labelled.add(names, classes, split, folder, "they are masks of the others")


def _masks_among(names: list[str], class_folder: str) -> set[str]:
    """Finds `x_mask.png` beside `x.png`, and `masks/x.png` beside any other `x`."""
    suspects, stems = {}, set()
    for name in names:
        folder, file = posixpath.split(name.removeprefix(class_folder))
        stem = file.rpartition(".")[0]
        bare_stem = _MASK_ENDING.sub("", stem)
        if bare_stem != stem or posixpath.basename(folder).lower() in _MASK_FOLDERS:
            suspects[name] = bare_stem
        else:
            stems.add(stem)
    return {name for name, stem in suspects.items() if stem in stems}


def _lacks_class_folders(folder: Path, labelled: LabelledFiles) -> bool:
    """Whether a held-out split has its images loose, or in a folder such as `images`."""
    known = set(labelled.classes)
    return bool(known) and all(
        name not in known and (is_container(name) or split_mentioned(name) is not None)
        for name in contents_of(folder).folders
    )


def _add_held_out(labelled: LabelledFiles, folder: Path, split: int, options: DataOptions) -> None:
    """Takes the training classes from a table, as Tiny-ImageNet has, or from the files' names."""
    images = labelled.images
    names = images.below(folder)
    classes = labelled.known_only(classes_in_names(names, ""))
    source = "their file names"
    for file in beside.tables_in(images.root):
        if beside.split_of_table(file, images.root) in (split, None):
            class_of = _classes_in_table(file, labelled, options)
            from_table = labelled.known_only([class_of.get(images.root / n, "") for n in names])
            if any(from_table):
                classes, source = from_table, images.name_of(file)
                labelled.tables.append(file)
                break
    if any(classes):
        labelled.layout += f" (those of {images.name_of(folder)} come from {source})"
    labelled.add(names, classes, split, folder, "they have no labels")


def _classes_in_table(file: Path, labelled: LabelledFiles, options: DataOptions) -> dict[Path, str]:
    """Each image's class. A table without a header usually has it in the second column."""
    for label_column in dict.fromkeys((options.label_column, "2")):
        with suppress(InputError):
            trying = options.model_copy(update={"label_column": label_column})
            listing = table.read(file, trying, labelled.images.progress)
            if listing.inputs.are_images and any(labelled.known_only(listing.targets.classes)):
                classes = map(listing.targets.class_name, range(len(listing.store)))
                return dict(zip(listing.store.files(), classes, strict=True))
    return {}
