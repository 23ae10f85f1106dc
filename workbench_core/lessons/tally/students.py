"""Reads a folder of answers files, and works out which of them are from one student."""

import hashlib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.lessons.answers import AnswerSheet, LessonAnswers, RoundAnswers, read_answers
from workbench_core.lessons.markup import without_controls

MOST_FILES = 20_000
_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Skipped:
    """A file that does not count, and why."""

    file: str
    reason: str


@dataclass
class Student:
    """All that one student has handed in."""

    name: str
    """What they typed, which may be empty."""
    token: str
    files: list[str] = field(default_factory=list)
    """Paths within the folder, the earliest saved first."""
    lessons: dict[str, LessonAnswers] = field(default_factory=dict)
    """By the lesson's identity."""
    label: str = ""
    """A name that no other student has."""
    alias: str = ""
    """What stands for the name while names are hidden."""

    def shown_as(self, hide_names: bool) -> str:
        return self.alias if hide_names else self.label


def read_folder(folder: Path) -> tuple[list[Student], list[Skipped]]:
    """The students in the order of their names, and the files that were skipped."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the answers files.")
    skipped: list[Skipped] = []
    sheets = []
    for path in list(_walk(folder, skipped)):
        file = _name_within(folder, path)
        try:
            if not path.is_file():  # Opening a pipe would wait for ever.
                raise InputError("It is not an ordinary file, or is a link to a folder.")
            sheets.append((file, read_answers(path)))
        except InputError as error:
            skipped.append(Skipped(file, str(error)))
    students = _group(sorted(sheets, key=lambda each: each[1].saved))
    _give_labels(students)
    return sorted(students, key=lambda each: each.label.casefold()), skipped


def comparable(name: str) -> str:
    """The name, without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _name_within(folder: Path, path: Path) -> str:
    """Bytes of a file's name that are not text are replaced, so that it can be printed."""
    name = os.fsencode(path.relative_to(folder).as_posix())
    return without_controls(name.decode("utf-8", "replace"))


def _walk(folder: Path, skipped: list[Skipped]) -> Iterator[Path]:
    """Every file below the folder, except those that a system adds. Links lead into no folder."""

    def note_unreadable(error: OSError) -> None:
        file = _name_within(folder, Path(error.filename))
        skipped.append(Skipped(file, f"This folder cannot be read: {error.strerror}."))

    def is_wanted(name: str) -> bool:
        return not name.startswith(".") and name not in _SYSTEM_FILES

    count = 0
    for parent, folders, files in os.walk(folder, onerror=note_unreadable):
        folders[:] = sorted(filter(is_wanted, folders))
        links = [name for name in folders if Path(parent, name).is_symlink()]
        count += len(files) + len(folders)
        if count > MOST_FILES:
            raise InputError(
                f"{folder} holds over {MOST_FILES:,} files. Choose the folder of the answers alone."
            )
        for name in sorted(filter(is_wanted, files + links)):
            yield Path(parent, name)


def _group(sheets: list[tuple[str, AnswerSheet]]) -> list[Student]:
    """Files are one student's if they have the same token, and no two names that differ."""
    by_token: dict[str, list[Student]] = defaultdict(list)
    for file, sheet in sheets:
        name = " ".join((sheet.name or "").split())
        candidates = by_token[sheet.student]
        student = next((each for each in candidates if _may_be_one(each.name, name)), None)
        if student is None:
            student = Student(name, sheet.student)
            candidates.append(student)
        student.name = name or student.name
        student.files.append(file)
        for lesson in sheet.lessons:
            student.lessons[lesson.identity] = _merge(student.lessons.get(lesson.identity), lesson)
    return [student for students in by_token.values() for student in students]


def _may_be_one(first: str, second: str) -> bool:
    return not first or not second or comparable(first) == comparable(second)


def _merge(earlier: LessonAnswers | None, later: LessonAnswers) -> LessonAnswers:
    if earlier is None:
        return later
    rounds = {each.round: each for each in earlier.rounds}
    for each in later.rounds:
        rounds[each.round] = _merge_round(rounds.get(each.round), each)
    return later.model_copy(update={"rounds": [rounds[number] for number in sorted(rounds)]})


def _merge_round(earlier: RoundAnswers | None, later: RoundAnswers) -> RoundAnswers:
    """The first guess and the first result count, whatever a later file says."""
    if earlier is None:
        return later
    if earlier.measured is None:
        return later.model_copy(update={"guess": earlier.guess or later.guess})
    tries = {each.value: each for each in (*earlier.knob_tries, *later.knob_tries)}
    return earlier.model_copy(update={"knob_tries": list(tries.values())})


def _give_labels(students: list[Student]) -> None:
    """A student without a name, or with another's, is known by the file that they handed in."""
    namesakes = Counter(comparable(student.name) for student in students)
    for student in students:
        if not student.name:
            student.label = f"No name ({student.files[-1]})"
        elif namesakes[comparable(student.name)] > 1:
            student.label = f"{student.name} ({student.files[-1]})"
        else:
            student.label = student.name

    def shuffled(student: Student) -> bytes:
        """An order that gives no name away, as the alphabet's would."""
        return hashlib.sha256(f"{student.token} {student.name}".encode()).digest()

    for number, student in enumerate(sorted(students, key=shuffled), 1):
        student.alias = f"Student {number:0{len(str(len(students)))}}"
