"""Keeps a student's first guesses and results as they play."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.lessons.answers import (
    SUFFIX,
    AnswerSheet,
    KnobTry,
    LessonAnswers,
    RoundAnswers,
    read_answers,
    write_answers,
)
from workbench_core.lessons.identity import lesson_identity
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.markup import to_terminal
from workbench_core.lessons.result import Result, answer_labels
from workbench_core.locations import user_folder


class AnswerBook:
    """An answers file of the student's own. Each change reads it afresh and is written at once."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or user_folder("config") / f"my{SUFFIX}"

    def read(self) -> AnswerSheet:
        """A file that cannot be read is set aside, and the error says where."""
        if not self.path.exists():
            return AnswerSheet(student=secrets.token_hex(8), saved=_now(), lessons=[])
        try:
            return read_answers(self.path)
        except InputError:
            aside = self.path.with_name(f"{self.path.name}.unreadable-{secrets.token_hex(3)}")
            try:
                self.path.rename(aside)
            except OSError as error:
                raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
            raise InputError(
                f"Your earlier answers could not be read, and were moved to {aside}. "
                "New answers will be kept as usual."
            ) from None

    def note_guess(self, lesson: Lesson, round_index: int, guess: Answer | None) -> None:
        """Keeps the guess, unless the student has guessed before or has seen the answer."""
        with self._editing_round(lesson, round_index) as kept:
            if kept.guess is None and kept.measured is None:
                kept.guess = guess

    def note_result(self, lesson: Lesson, round_index: int, result: Result) -> None:
        """Keeps the first result that gave an answer."""
        with self._editing_round(lesson, round_index) as kept:
            if kept.measured is None:
                kept.measured = result.answer
                kept.figures = _figures_of(result)
                kept.device = result.device

    def note_knob_try(self, lesson: Lesson, round_index: int, value: str, result: Result) -> None:
        """Keeps the latest try of each value."""
        new = KnobTry(value=value, measured=result.answer, figures=_figures_of(result))
        with self._editing_round(lesson, round_index) as kept:
            kept.knob_tries = [*(each for each in kept.knob_tries if each.value != value), new]

    def has_finished(self, lesson: Lesson) -> bool:
        """Whether every round of the lesson has been raced to its end."""
        kept = _find(self.read(), lesson_identity(lesson))
        ended = [each for each in kept.rounds if each.figures] if kept else []
        return len(ended) == len(lesson.rounds)

    def set_name(self, name: str) -> None:
        with self._editing() as sheet:
            sheet.name = " ".join(name.split())

    def save_copy(self, path: Path, replace: bool = False) -> None:
        """Writes the file to hand in."""
        sheet = self.read()
        sheet.saved = _now()
        write_answers(sheet, path, replace)

    def forget(self) -> None:
        """Begins afresh, as another student."""
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot delete {self.path}: {error.strerror}.") from None

    @contextmanager
    def _editing(self) -> Iterator[AnswerSheet]:
        sheet = self.read()
        yield sheet
        sheet.saved = _now()
        write_answers(sheet, self.path, replace=True)

    @contextmanager
    def _editing_round(self, lesson: Lesson, round_index: int) -> Iterator[RoundAnswers]:
        identity = lesson_identity(lesson)
        with self._editing() as sheet:
            answers = _find(sheet, identity)
            if answers is None:
                answers = LessonAnswers(identity=identity, title=lesson.title, rounds=[])
                sheet.lessons.append(answers)
            kept = answers.numbered(round_index + 1)
            if kept is None:
                kept = _blank_round(lesson, round_index)
                answers.rounds = sorted([*answers.rounds, kept], key=lambda each: each.round)
            yield kept


def _find(sheet: AnswerSheet, identity: str) -> LessonAnswers | None:
    return next((each for each in sheet.lessons if each.identity == identity), None)


def _blank_round(lesson: Lesson, round_index: int) -> RoundAnswers:
    round = lesson.rounds[round_index]
    expect = round.options.expect
    return RoundAnswers(
        round=round_index + 1,
        question=to_terminal(lesson, round.options.question),
        choices=answer_labels(round, lesson.words),
        measure=round.options.measure,
        expected=None if expect == "unknown" else expect,
        arms=[arm.name for arm in round.arms],
    )


def _figures_of(result: Result) -> dict[str, list[float | None]]:
    """JSON has no NaN or infinity, so those count as missing."""
    return {
        name: [None if each is None or not math.isfinite(each) else float(each) for each in figures]
        for name, figures in result.figures.items()
    }


def _now() -> datetime:
    return datetime.now(UTC)
