"""Reads a folder of images, and decides where their labels come from."""

from pathlib import Path

from workbench_core.backend.data.formats.array_files import SUFFIXES as ARRAY_SUFFIXES
from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem
from workbench_core.backend.data.sources import beside, table
from workbench_core.backend.data.sources.class_folders import read_class_folders
from workbench_core.backend.data.sources.file_names import classes_in_names, look_like_classes
from workbench_core.backend.data.sources.folder_names import is_container, split_meant
from workbench_core.backend.data.sources.image_files import ImageFiles
from workbench_core.backend.data.sources.labelled_files import LabelledFiles
from workbench_core.backend.data.sources.masks.pairing import pair_up
from workbench_core.backend.data.sources.masks.recognise import looks_like_masks
from workbench_core.backend.data.sources.other_tasks import advice_for, annotated_for
from workbench_core.backend.data.sources.split_folders import (
    SplitFolder,
    SplitFolders,
    find_split_folders,
    unwrapped,
)
from workbench_core.backend.data.splits import TRAIN
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import FOLDER_OPTIONS, DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    images = ImageFiles(path, progress)
    splits = find_split_folders(path, options.first_rules)
    for folder in splits.passed:  # Listing them gets their files stated as ignored.
        images.below(folder)
        images.directly_in(folder.parent)
    if options.first_rules or options.layout == "class_folders":
        listing = _read_class_folders(images, splits, options)
    elif options.layout == "table":
        listing = beside.read_tables(path, options, progress, table.read)
    elif options.layout == "file_names" or options.name_pattern:
        listing = _read_file_names(images, splits, options)
    else:
        listing = _guess_and_read(images, splits, options)
    if options.layout in ("auto", "file_names"):
        listing.options_used += FOLDER_OPTIONS
    else:
        listing.options_used += ("layout",)
    return listing


def _guess_and_read(images: ImageFiles, splits: SplitFolders, options: DataOptions) -> Listing:
    """Class folders come first, then a table, and then the files' names."""
    root, training = images.root, splits.folders[0].path
    subfolders = [name for name in contents_of(training).folders if images.below(training / name)]
    believable = [
        name for name in subfolders if not is_container(name) and split_meant(name) is None
    ]
    other_tasks = annotated_for(root)
    if len(believable) > 1 and len(believable) == len(subfolders):
        listing = _read_class_folders(images, splits, options)
        if other_tasks:
            listing.looks_like = other_tasks[0]
            listing.warnings.append(
                f"The folders are taken as classes, and the annotations in {root} are not used. "
                f"{advice_for(other_tasks[0])} Or set data.layout to class_folders to confirm them."
            )
        return listing
    if other_tasks:
        message = f"{root} has no folder for each class."
        if look_like_classes(classes_in_names(_all_below(images, training), "")):
            message += " If the file names hold the classes, set data.layout to file_names."
        raise InputError(message)
    if len(believable) < 2 and beside.tables_in(root):
        return beside.read_tables(root, options, images.progress, table.read)
    if not believable or len(subfolders) == 1:
        in_names = classes_in_names(_all_below(images, training), "")
        if look_like_classes(in_names):
            return _read_file_names(images, splits, options)
    if not believable and len(subfolders) < 2:
        raise _no_labels(images)
    return _read_class_folders(images, splits, options)


def _read_class_folders(images: ImageFiles, splits: SplitFolders, options: DataOptions) -> Listing:
    if options.layout == "class_folders" and not contents_of(splits.folders[0].path).folders:
        # The user has said that folders which are named like splits are classes.
        splits = SplitFolders([SplitFolder(TRAIN, unwrapped(images.root))], [])
    labelled = read_class_folders(images, splits, options)
    if not labelled.names:
        raise _no_labels(images)
    return labelled.listing()


def _read_file_names(images: ImageFiles, splits: SplitFolders, options: DataOptions) -> Listing:
    labelled = LabelledFiles(images, "images, with their classes in their file names")
    labelled.leave_out_folders(splits.others)
    has_masks = looks_like_masks(images.root)
    for split, folder in splits.folders:
        names = _all_below(images, folder)
        if has_masks:
            masks = {mask for _, mask in pair_up(names, by_suffix=False).pairs}
            labelled.leave_out(len(masks), folder, "they are masks of the others")
            names = [name for name in names if name not in masks]
        classes = classes_in_names(names, options.name_pattern)
        if labelled.names and split != TRAIN:
            classes = labelled.known_only(classes)
        labelled.add(names, classes, split, folder, "their names give no class")
    if not labelled.names:
        raise InputError(
            f"The names of the images in {images.root} give no class. Set data.name_pattern to a "
            "regular expression whose first group is the class, such as ^([0-9]+)_",
            "data.name_pattern",
        )
    if options.layout == "auto" and not options.name_pattern:
        labelled.warnings.insert(
            0,
            f"The classes are taken from the file names, so {labelled.names[0]} is "
            f"'{labelled.classes[0]}'. Set data.layout to file_names to confirm that, or "
            "data.name_pattern to change it.",
        )
    return labelled.listing()


def _all_below(images: ImageFiles, folder: Path) -> list[str]:
    """Like `images.below`, but without walking again through subfolders that have been listed."""
    names = images.directly_in(folder)
    for name in contents_of(folder).folders:
        names += images.below(folder / name)
    return names


def _no_labels(images: ImageFiles) -> InputError:
    cause = f"{images.root} has no class folders with images in them."
    has_images = bool(_all_below(images, images.root))
    if not has_images and any(file.lower().endswith(ARRAY_SUFFIXES) for file in images.other_files):
        return InputError(
            f"{cause} Arrays are not read with a file for each sample or class. Stack the samples "
            "with numpy.stack, and save them as x.npy beside their labels as y.npy."
        )
    if tables := beside.tables_in(images.root):
        names = list_names(map(images.name_of, tables), 3)
        return InputError(f"{cause} To use {names}, name that file as the source.")
    return InputError(
        f"{cause}{first_problem(images.problems)} Put each class's images in a folder of its own, "
        "such as cats/ and dogs/, or a table of files and labels beside them. If the file names "
        "hold the classes, set data.name_pattern.",
        "data.name_pattern" if has_images else None,
    )
