"""Keeps a copy of a lesson that was handed out, in place of an earlier version of it."""

import hashlib
import re
import secrets
import shutil
import time
import zipfile
from enum import Enum, auto
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.lessons.authoring import default_question
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.handed_out import (
    COPY_NAME,
    About,
    HandedOut,
    copies_folder,
    handed_out_lessons,
)
from workbench_core.lessons.identity import lesson_identity
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import Heading, RoundOptions
from workbench_core.lessons.markup import picture_files, to_terminal
from workbench_core.lessons.rounds import Round
from workbench_core.store.outputs import creating

_DOWNLOAD_NUMBER = re.compile(r" ?\(\d+\)$")
"""What a browser adds to the name of a file that it has downloaded before."""


class Kept(Enum):
    """What became of a lesson that was opened."""

    ADDED = auto()
    REPLACED = auto()
    ALREADY_THERE = auto()
    OLDER = auto()
    """The start page has a newer version, which stays."""


def keep_lesson(source: Path, lesson: Lesson) -> Kept:
    """`lesson` is what `source` holds."""
    about = _describe(source, lesson)
    versions = [each for each in handed_out_lessons() if _are_versions(each.about, about)]
    if any(each.about.digest == about.digest and _is_current(each, source) for each in versions):
        return Kept.ALREADY_THERE
    if any(each.about.modified > about.modified for each in versions):
        return Kept.OLDER
    with creating(copies_folder() / secrets.token_hex(6)) as folder:
        folder.mkdir()
        _copy(source, lesson, folder / COPY_NAME)
        about.write(folder)
    for each in versions:  # Only now, so that a copy that fails loses nothing.
        each.remove()
    is_new_version = any(each.about.digest != about.digest for each in versions)
    if versions:
        return Kept.REPLACED if is_new_version else Kept.ALREADY_THERE
    return Kept.ADDED


def _describe(source: Path, lesson: Lesson) -> About:
    try:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        modified = source.stat().st_mtime
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    return About(
        title=lesson.title,
        summary=lesson.summary,
        questions=[
            each.options.question for each in lesson.rounds if _has_own_question(lesson, each)
        ],
        identity=lesson_identity(lesson),
        file_name=source.name,
        digest=digest,
        modified=modified,
        added=time.time(),
    )


def _has_own_question(lesson: Lesson, round: Round) -> bool:
    """Unrelated lessons share the question that a round gets when the teacher writes none."""
    options = round.options
    defaults = RoundOptions().question, default_question(options.measure, options.wins)
    return to_terminal(lesson, options.question) not in defaults


def _are_versions(old: About, new: About) -> bool:
    """Whether both are one lesson. Two of the title, the file's name and a question must agree."""
    agreements = [
        old.title == new.title and new.title != Heading().title,
        _plain_name(old.file_name) == _plain_name(new.file_name),
        not set(old.questions).isdisjoint(new.questions),
    ]
    return old.identity == new.identity or sum(agreements) >= 2


def _plain_name(file_name: str) -> str:
    return _DOWNLOAD_NUMBER.sub("", Path(file_name).stem).casefold()


def _is_current(copy: HandedOut, source: Path) -> bool:
    """False if the copy holds files that lay beside `source`, since those may have changed."""
    return zipfile.is_zipfile(source) == zipfile.is_zipfile(copy.path)


def _copy(source: Path, lesson: Lesson, path: Path) -> None:
    """Copies the file as it is, unless it needs files beside it. Those are then packed with it."""
    shutil.copyfile(source, path)
    if not zipfile.is_zipfile(path) and not _stands_alone(path, lesson):
        save_lesson(lesson, path, replace=True)


def _stands_alone(copy: Path, lesson: Lesson) -> bool:
    """Whether the lesson is the same in another folder."""
    try:
        return not picture_files(lesson) and load_lesson(copy) == lesson
    except InputError:
        return False
