"""Reads a folder of class folders, with or without train, val and test above them."""

from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.folder_tree import contents_of, walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem, problem
from workbench_core.backend.data.splits import TRAIN, split_named, split_within
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".dcm", ".svg", ".jp2", ".jxl", ".cr2", ".nef", ".dng")
_MOST_WRAPPERS = 8


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    names: list[str] = []
    classes: list[str] = []
    splits: list[int] = []
    problems: list[SampleProblem] = []
    warnings: list[str] = []
    for split, parent in _split_folders(path, warnings):
        contents = contents_of(parent)
        if loose := sum(map(is_image_name, contents.files)):
            warnings.append(
                f"{loose:,} images directly in {parent} have no class, and are left out."
            )
        for class_name in contents.folders:
            inside = (parent / class_name).relative_to(path).as_posix()
            found = _list_images(path, inside, problems, progress, listed=len(names))
            if not found:
                warnings.append(f"{parent / class_name} holds no images, so it is not a class.")
            names += found
            classes += [class_name] * len(found)
            splits += [split] * len(found)
    if not names:
        raise InputError(
            f"{path} has no class folders with images in them.{first_problem(problems)} "
            f"{_advice(path)}"
        )
    return Listing(
        FileStore(path, names),
        Images(),
        ClassLabels.from_names(classes),
        np.array(splits, np.int8),
        problems=problems,
        warnings=warnings,
    )


def images_below(root: Path, problems: list[SampleProblem], progress: Progress) -> list[str]:
    """The images at any depth, as paths from `root`. Raises `InputError` if there are none."""
    names = _list_images(root, "", problems, progress, listed=0)
    if not names:
        raise InputError(
            f"There are no images in or below {root}.{first_problem(problems)} Choose another "
            "folder."
        )
    return names


def _list_images(
    root: Path, inside: str, problems: list[SampleProblem], progress: Progress, listed: int
) -> list[str]:
    """`listed` is the number of images that progress has counted before these."""
    names = []
    for file in walk(root, inside, problems):
        if is_image_name(file):
            names.append(file)
            if (listed + len(names)) % 2000 == 1:
                progress("Listing files", listed + len(names), 0)
        elif file.lower().endswith(_UNSUPPORTED_SUFFIXES):
            problems.append(problem(root / file, "a format that is not read; use PNG"))
    return names


def _advice(folder: Path) -> str:
    for name in contents_of(folder).files:
        if name.lower().endswith((".csv", ".tsv")):
            return f"To use {name}, name that file as the source."
    return "Put each class's images in a folder of its own, such as cats/ and dogs/."


def _split_folders(root: Path, warnings: list[str]) -> list[tuple[int, Path]]:
    """Each folder that holds class folders, with its split."""
    root = _unwrapped(root)
    folders = contents_of(root).folders
    split_of = {name: split for name in folders if (split := split_within(name)) is not None}
    others = [name for name in folders if name not in split_of]
    if not _are_splits(root, split_of, others):
        warnings += _shared_subfolder_warnings(root, folders)
        return [(TRAIN, root)]
    if others:
        warnings.append(f"Left out {', '.join(others)}: not named train, val or test.")
    return sorted((split, _unwrapped(root / name)) for name, split in split_of.items())


def _are_splits(root: Path, split_of: dict[str, int], others: list[str]) -> bool:
    """Whether the folders named like splits are splits. `train` may also be a class of vehicle."""
    named_exactly = all(split_named(name) is not None for name in split_of)
    several = len(set(split_of.values())) > 1
    if not any(contents_of(root / name).folders for name in split_of):
        return several and named_exactly and not others
    if several:
        return True
    if not named_exactly:
        return False
    others_are_classes = bool(others) and all(_has_images(root / name) for name in others)
    return not others_are_classes


def _shared_subfolder_warnings(root: Path, folders: list[str]) -> list[str]:
    layouts = {tuple(contents_of(root / name).folders) for name in folders}
    if len(folders) < 2 or len(layouts) > 1:
        return []
    (shared,) = layouts
    if len(shared) < 2:
        return []
    return [
        f"Every class folder holds the same folders ({', '.join(shared[:3])}). If those are the "
        "classes, name the folders above them train, val and test."
    ]


def _has_images(folder: Path) -> bool:
    return any(map(is_image_name, contents_of(folder).files))


def _unwrapped(folder: Path) -> Path:
    """Descends through the lone folders that archives unpack into, as in pets/pets/cat."""
    for _ in range(_MOST_WRAPPERS):
        children = contents_of(folder).folders
        if len(children) != 1 or _has_images(folder):
            break
        child = folder / children[0]
        grandchildren = contents_of(child).folders
        if not grandchildren or (len(grandchildren) == 1 and _has_images(child)):
            break  # The child is the only class, perhaps with a subfolder.
        folder = child
    return folder
