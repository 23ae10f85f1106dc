"""Finds signs that the folders which were taken as classes are something else."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.sources import beside, table
from workbench_core.backend.data.sources.folder_names import (
    is_container,
    split_meant,
    split_mentioned,
)
from workbench_core.backend.data.sources.labelled_files import LabelledFiles
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names

_CONFIRM = "Set data.layout to class_folders to confirm the classes."
_LARGEST_TABLE = 2**24
"""The bytes of the largest table that is read only to compare its labels with the folders."""


def doubts_about(labelled: LabelledFiles, top: Path, options: DataOptions) -> list[str]:
    """A warning for each sign. `top` holds the class folders of the training split."""
    classes = list(dict.fromkeys(labelled.classes))
    doubts = [
        *_doubtful_names(classes, top),
        *_doubtful_subfolders(contents_of(top).folders, top),
        *_disagreeing_tables(labelled, options),
    ]
    return [f"{doubt} {_CONFIRM}" for doubt in doubts]


def _doubtful_names(classes: list[str], top: Path) -> Iterator[str]:
    like_splits = [name for name in classes if split_meant(name) is not None]
    if all(split_mentioned(name) is not None for name in classes):
        like_splits = classes
    if like_splits:
        yield (
            f"Folders named like splits are taken as classes: {list_names(like_splits)}. If they "
            f"are splits, name one, such as {top / like_splits[0]}, as the source."
        )
    if containers := [name for name in classes if is_container(name) and name.lower() != "unknown"]:
        yield (
            f"Folders that may only be containers are taken as classes: {list_names(containers)}. "
            "If the labels are elsewhere, name the folder or the table that has them as the source."
        )


def _doubtful_subfolders(folders: list[str], top: Path) -> Iterator[str]:
    subfolders = {name: tuple(contents_of(top / name).folders) for name in folders}
    for name, inside in subfolders.items():
        if len(set(map(split_meant, inside)) - {None}) > 1:
            yield (
                f"'{name}' is taken as a class, but holds folders for splits. If it is a data set, "
                f"name {top / name} as the source."
            )
            return
    layouts = set(subfolders.values())
    if len(folders) > 1 and len(layouts) == 1:
        shared = [name for name in layouts.pop() if not is_container(name)]
        if len(shared) > 1:
            yield (
                f"Every class folder holds the same folders ({list_names(shared, 3)}). If those "
                "are the classes, list the folders above them as several sources."
            )


def _disagreeing_tables(labelled: LabelledFiles, options: DataOptions) -> Iterator[str]:
    """Images may be filed by site or by day, with their real labels in a table."""
    images = labelled.images
    for file in beside.tables_in(images.root):
        if file in labelled.tables or file.stat().st_size > _LARGEST_TABLE:
            continue
        with suppress(InputError):
            listing = table.read(file, options, images.progress)
            if not listing.inputs.are_images:
                continue
            paths = (images.root / name for name in labelled.names)
            class_of = dict(zip(paths, labelled.classes, strict=True))
            pairs = {
                (class_of[path], label)
                for path, label in zip(listing.store.files(), listing.targets.labels, strict=True)
                if path in class_of
            }
            if len(pairs) > len({class_name for class_name, _ in pairs}):
                yield (
                    f"The classes are taken from the folders, but {images.name_of(file)} gives "
                    "the images other labels. To use those, set data.layout to table."
                )
                return
