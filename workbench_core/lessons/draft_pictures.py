"""Copies pictures into a draft's folder, so that the draft keeps them if the originals move."""

import filecmp
import re
import shutil
from itertools import count
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.markup import picture_files
from workbench_core.lessons.text.pictures import FOLDER, SUFFIXES, read_picture
from workbench_core.store.outputs import creating


def copy_pictures(lesson: Lesson, folder: Path) -> None:
    """Copies those that the lesson's texts name, under the same names."""
    for name, file in picture_files(lesson).items():
        _copy(file, folder / name)


def add_picture(file: Path, folder: Path) -> str:
    """Returns the name by which a text shows the copy. No other picture is ever replaced."""
    try:
        if file.suffix.lower() not in SUFFIXES:
            raise InputError("It is not a PNG, JPEG or SVG file. Save it as one of those.")
        read_picture(file)
    except InputError as error:
        raise InputError(f"A lesson cannot show {file.name}. {error}") from None
    stem = re.sub(r"[^A-Za-z0-9]+", "-", file.stem).strip("-")[:60] or "picture"
    names = (f"{FOLDER}/{stem}{f'-{n}' if n > 1 else ''}{file.suffix.lower()}" for n in count(1))
    name = next(name for name in names if _is_free_for(file, folder / name))
    _copy(file, folder / name)
    return name


def _is_free_for(file: Path, place: Path) -> bool:
    return not place.exists() or filecmp.cmp(file, place, shallow=False)


def _copy(file: Path, place: Path) -> None:
    with creating(place, replace=True) as temporary:
        shutil.copyfile(file, temporary)
