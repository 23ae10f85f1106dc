"""Finds the folders of a source that hold its training, validation and test images."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from workbench_core.backend.data.formats.folder_tree import contents_of, walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.folder_names import split_meant, split_mentioned
from workbench_core.backend.data.splits import TRAIN, split_named, split_within

_MOST_WRAPPERS = 8


class SplitFolder(NamedTuple):
    split: int
    path: Path


class SplitFolders(NamedTuple):
    """How a source is divided."""

    folders: list[SplitFolder]
    """In the order of the splits. If there are no folders for splits, this is the source alone."""
    others: list[Path]
    """The folders that lie beside those of the splits."""
    passed: tuple[Path, ...] = ()
    """The folders without images, such as `meta`, that were passed on the way to the others."""


def find_split_folders(source: Path, first_rules: bool) -> SplitFolders:
    root, passed = (unwrapped(source), ()) if first_rules else _past_annotations(source)
    names = contents_of(root).folders
    split_in = split_within if first_rules else split_mentioned
    split_of = {name: split for name in names if (split := split_in(name)) is not None}
    others = [name for name in names if name not in split_of]
    are_splits = _hold_class_folders(root, split_of, others)
    if not are_splits and not first_rules:
        are_splits = _hold_loose_images(split_of, others)
    if not are_splits:
        return SplitFolders([SplitFolder(TRAIN, root)], [], passed)
    folders = [SplitFolder(split, unwrapped(root / name)) for name, split in split_of.items()]
    return SplitFolders(sorted(folders), [root / name for name in others], passed)


def _past_annotations(folder: Path) -> tuple[Path, tuple[Path, ...]]:
    """Descends into `images` of `images/cat` and `meta`. Also gives the folders that it passes."""
    passed: list[Path] = []
    for _ in range(_MOST_WRAPPERS):
        folder = unwrapped(folder)
        children = [folder / name for name in contents_of(folder).folders]
        with_images = list(islice(filter(_has_images_below, children), 2))
        if len(with_images) != 1 or has_images(folder) or has_images(with_images[0]):
            break
        (folder,) = with_images
        passed += [child for child in children if child != folder]
    return folder, tuple(passed)


def _has_images_below(folder: Path) -> bool:
    return any(map(is_image_name, walk(folder, "", [])))


def _hold_class_folders(root: Path, split_of: dict[str, int], others: list[str]) -> bool:
    """Whether the folders named like splits are splits. `train` may also be a class of vehicle."""
    named_exactly = all(split_named(name) is not None for name in split_of)
    several = len(set(split_of.values())) > 1
    if not any(contents_of(root / name).folders for name in split_of):
        return several and named_exactly and not others
    if several:
        return True
    if not named_exactly:
        return False
    others_are_classes = bool(others) and all(has_images(root / name) for name in others)
    return not others_are_classes


def _hold_loose_images(split_of: dict[str, int], others: list[str]) -> bool:
    """Whether folders such as `train` and `test1` are splits, though they hold no class folders."""
    plainly_meant = {split_meant(name) for name in split_of} - {None}
    if len(plainly_meant) > 1:
        return True
    if others or not split_of:
        return False
    # With `cat_train` beside `dog_train`, the names are classes as well as splits.
    return len(set(split_of.values())) == len(split_of)


def has_images(folder: Path) -> bool:
    """Whether any image lies directly in the folder."""
    return any(map(is_image_name, contents_of(folder).files))


def unwrapped(folder: Path) -> Path:
    """Descends through the lone folders that archives unpack into, as in pets/pets/cat."""
    for _ in range(_MOST_WRAPPERS):
        children = contents_of(folder).folders
        if len(children) != 1 or has_images(folder):
            break
        child = folder / children[0]
        grandchildren = contents_of(child).folders
        if not grandchildren or (len(grandchildren) == 1 and has_images(child)):
            break  # The child is the only class, perhaps with a subfolder.
        folder = child
    return folder
