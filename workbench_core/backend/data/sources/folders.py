"""Reads a folder of class folders, with or without train, val and test above them."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from workbench_core.backend.data.images import SUFFIXES
from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    index_classes,
    split_named,
    split_within,
)
from workbench_core.backend.data.stores import FileStore
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_UNREAD_PICTURES = (".heic", ".heif", ".dcm", ".svg", ".jp2", ".jxl", ".cr2", ".nef", ".dng")


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    names: list[str] = []
    classes: list[str] = []
    splits: list[int] = []
    problems: list[Problem] = []
    warnings: list[str] = []
    for split, parent in _split_folders(path, warnings):
        if loose := sum(name.lower().endswith(SUFFIXES) for name in _entries(parent)[1]):
            warnings.append(
                f"{loose:,} images directly in {parent} have no class, and are left out."
            )
        for name in _entries(parent)[0]:
            before, inside = len(names), (parent / name).relative_to(path).as_posix()
            for file in walk(path, inside, problems):
                if file.lower().endswith(SUFFIXES):
                    names.append(file)
                    if len(names) % 2000 == 1:
                        progress("Listing files", len(names), 0)
                elif file.lower().endswith(_UNREAD_PICTURES):
                    problems.append(Problem(str(path / file), "a format that is not read; use PNG"))
            classes += [name] * (len(names) - before)
            splits += [split] * (len(names) - before)
            if len(names) == before:
                warnings.append(f"{parent / name} holds no images, so it is not a class.")
    if not names:
        tables = [name for name in _entries(path)[1] if name.lower().endswith((".csv", ".tsv"))]
        advice = "Put each class's images in a folder of its own, such as cats/ and dogs/."
        advice = f"To use {tables[0]}, name that file as the source." if tables else advice
        found = f" {problems[0].path} is {problems[0].reason}." if problems else ""
        raise InputError(f"{path} has no class folders with images in them.{found} {advice}")
    store, assigned = FileStore(path, names), np.array(splits, np.int8)
    return Listing(store, *index_classes(classes), assigned, problems=problems, warnings=warnings)


def images_below(root: Path, problems: list[Problem], progress: Progress) -> list[str]:
    """At any depth. Raises `InputError` if there are none."""
    names: list[str] = []
    for file in walk(root, "", problems):
        if file.lower().endswith(SUFFIXES):
            names.append(file)
            if len(names) % 2000 == 1:
                progress("Listing files", len(names), 0)
        elif file.lower().endswith(_UNREAD_PICTURES):
            problems.append(Problem(str(root / file), "a format that is not read; use PNG"))
    if not names:
        found = f" {problems[0].path} is {problems[0].reason}." if problems else ""
        raise InputError(f"There are no images in or below {root}.{found} Choose another folder.")
    return names


def walk(root: Path, inside: str, problems: list[Problem]) -> Iterator[str]:
    """The visible files below `root / inside`, in order, following each link only once."""
    waiting, seen = [inside], set()
    while waiting:
        folder = waiting.pop()
        try:
            stat = (root / folder).stat()
            folders, files = _entries(root / folder)
        except OSError as error:
            problems.append(Problem(str(root / folder), f"cannot be listed: {error.strerror}"))
            continue
        if not stat.st_ino or (stat.st_dev, stat.st_ino) not in seen:
            seen.add((stat.st_dev, stat.st_ino))
            prefix = f"{folder}/" if folder else ""
            yield from (prefix + name for name in files)
            waiting += (prefix + name for name in reversed(folders))


def _entries(folder: Path) -> tuple[list[str], list[str]]:
    """Folders and files, sorted, without those that systems and notebooks leave behind."""
    folders: list[str] = []
    files: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and entry.name not in ("__MACOSX", "@eaDir"):
                (folders if entry.is_dir() else files).append(entry.name)
    return sorted(folders), sorted(files)


def _split_folders(root: Path, warnings: list[str]) -> list[tuple[int, Path]]:
    """Each folder that holds class folders, with its split."""
    root = _unwrapped(root)
    folders = _entries(root)[0]
    named = {name: split for name in folders if (split := split_within(name)) is not None}
    others = [name for name in folders if name not in named]
    exact = all(split_named(name) is not None for name in named)
    several = len(set(named.values())) > 1
    # A folder of pictures of trains is a class, unless it has class folders of its own.
    if any(_entries(root / name)[0] for name in named):
        are_splits = several or (
            exact and not (others and all(_has_images(root / n) for n in others))
        )
    else:
        are_splits = several and exact and not others
    if not are_splits:
        inner = {tuple(_entries(root / name)[0]) for name in folders}
        if len(folders) > 1 and len(inner) == 1 and len(shared := inner.pop()) > 1:
            warnings.append(
                f"Every class folder holds the same folders ({', '.join(shared[:3])}). If those "
                "are the classes, name the folders above them train, val and test."
            )
        return [(TRAIN, root)]
    if others:
        warnings.append(f"Left out {', '.join(others)}: not named train, val or test.")
    return sorted((split, _unwrapped(root / name)) for name, split in named.items())


def _has_images(folder: Path) -> bool:
    return any(name.lower().endswith(SUFFIXES) for name in _entries(folder)[1])


def _unwrapped(folder: Path) -> Path:
    """Past the lone folders that archives unpack into, as in pets/pets/cat."""
    for _ in range(8):
        inner = _entries(folder)[0]
        if len(inner) != 1 or _has_images(folder) or not _entries(folder / inner[0])[0]:
            break
        if _has_images(folder / inner[0]) and len(_entries(folder / inner[0])[0]) == 1:
            break  # One class, with a subfolder.
        folder /= inner[0]
    return folder
