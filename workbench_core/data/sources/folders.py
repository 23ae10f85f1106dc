"""Reads a folder of class folders."""

import os
from pathlib import Path

import numpy as np

from workbench_core.data.images import SUFFIXES
from workbench_core.data.listing import FileStore, Listing, Progress
from workbench_core.errors import InputError


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, progress: Progress) -> Listing:
    classes: list[str] = []
    names: list[str] = []
    labels = []
    for folder in sorted(p for p in path.iterdir() if p.is_dir() and _visible(p.name)):
        found = []
        for parent, subfolders, files in os.walk(folder):
            subfolders[:] = filter(_visible, subfolders)
            inside = Path(parent).relative_to(path).as_posix()
            found += [
                f"{inside}/{f}" for f in files if _visible(f) and f.lower().endswith(SUFFIXES)
            ]
            progress("Listing files", len(names) + len(found), 0)
        if found:
            labels += [len(classes)] * len(found)
            classes.append(folder.name)
            names += sorted(found)
    if not classes:
        raise InputError(
            f"{path} has no class folders with images in them. Put each class's images in a "
            "folder of its own, such as cats/ and dogs/."
        )
    return Listing(FileStore(path, names), classes, np.array(labels), np.zeros(len(names), np.int8))


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"
