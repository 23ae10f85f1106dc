"""The answers file: one student's first guesses, and what their machine measured."""

import json
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from workbench_core.errors import InputError
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.markup import without_controls
from workbench_core.spec.experiment.files import decode
from workbench_core.store.outputs import creating

SUFFIX = ".answers"
KIND = "trickbench answers"
FORMAT = 1
MOST_BYTES = 4 * 2**20

Text = Annotated[str, AfterValidator(without_controls)]
"""Text from a student's file, which is safe to print."""
ArmFigures = Annotated[list[float | None], Field(min_length=1, max_length=2)]
"""One figure for each arm, or a single one for a measure of the pair."""


class NotAnswers(InputError):
    """The file is something else, as opposed to a damaged answers file."""


class _Part(BaseModel):
    """Unknown keys are ignored, so that a later release can add some."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True, strict=True)


class KnobTry(_Part):
    """A race that the student ran with the round's knob turned."""

    value: Text
    measured: Answer | None = None
    figures: dict[Text, ArmFigures] = {}


class RoundAnswers(_Part):
    """One round: what it asked, so that a tally needs no lesson file, and what the student got."""

    round: int = Field(ge=1, le=1000)
    question: Text
    choices: dict[Answer, Text] = Field(min_length=2)
    measure: Text
    """The name of the figure that settles the question."""
    expected: Answer | None = None
    guess: Answer | None = None
    measured: Answer | None = None
    figures: dict[Text, ArmFigures] = {}
    """It is empty until a race has ended."""
    arms: list[Text] = Field(min_length=2, max_length=2)
    device: Text = ""
    knob_tries: list[KnobTry] = []

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if not {self.expected, self.guess, self.measured} <= {None, *self.choices}:
            raise ValueError("an answer is not among the choices")
        return self

    @property
    def is_right(self) -> bool | None:
        """Whether the guess is the expected answer, or else the measured one. None if unknown."""
        answer = self.expected or self.measured
        return None if self.guess is None or answer is None else self.guess == answer


class LessonAnswers(_Part):
    """The rounds of one lesson that the student has begun."""

    identity: Text = Field(min_length=1)
    title: Text
    rounds: list[RoundAnswers]

    @model_validator(mode="after")
    def _check_rounds(self) -> Self:
        if len({each.round for each in self.rounds}) < len(self.rounds):
            raise ValueError("a round is there twice")
        return self

    def numbered(self, number: int) -> RoundAnswers | None:
        return next((each for each in self.rounds if each.round == number), None)


class AnswerSheet(_Part):
    """The whole file."""

    kind: str = KIND
    format: int = FORMAT
    student: str = Field(min_length=1)
    """A random token, which tells a second file of one student from a namesake's."""
    name: Text | None = None
    """None until the student has been asked."""
    saved: AwareDatetime
    lessons: list[LessonAnswers]


def write_answers(sheet: AnswerSheet, path: Path, replace: bool = False) -> None:
    with creating(path, replace) as temporary:
        temporary.write_text(sheet.model_dump_json(indent=1) + "\n", "utf-8")


def read_answers(path: Path) -> AnswerSheet:
    """Knows the file by its content, since course platforms rename what is handed in.

    The message of an `InputError` leaves it to the caller to name the file.
    """
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None
    if not _looks_like_answers(path, raw):
        if path.suffix.lower() == ".zip":
            raise NotAnswers("It is a ZIP archive. If it holds answers, unpack it first.")
        raise NotAnswers("It is not an answers file.")
    if len(raw) > MOST_BYTES:
        raise InputError("It is over 4 MiB, too large for an answers file.")
    try:
        text = decode(raw)
        table = json.loads(text)
    except (InputError, ValueError, RecursionError):
        raise _damaged("it is cut short, or is not JSON") from None
    if not isinstance(table, dict) or table.get("kind") != KIND:
        raise NotAnswers("It is not an answers file.")
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise InputError(
            f"It has format {table['format']}, and this Trickbench reads up to {FORMAT}. "
            "Upgrade Trickbench to read it."
        )
    try:
        return AnswerSheet.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the file"
        raise _damaged(f"{where}: {fault['msg']}") from None


def _looks_like_answers(path: Path, raw: bytes) -> bool:
    if path.suffix.lower() == SUFFIX:
        return True
    return KIND.encode() in raw.replace(b"\0", b"")  # UTF-16 puts zeros between the letters.


def _damaged(fault: str) -> InputError:
    return InputError(f"It is damaged ({fault}). Ask the student to save it again.")
