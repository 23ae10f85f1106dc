"""What a round measured, the answer that follows from it, and both in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench_core.lessons.lesson import Answer, Check, Recording, Round
from workbench_core.lessons.measures import LAYER_MEASURES, measure
from workbench_core.spec.protocol.demonstrations import Frame

Figures = tuple[float | None, ...]
"""One figure for each arm, or a single one for a measure of the pair. None is a missing figure."""


@dataclass(frozen=True)
class RoundReport:
    """One run of one round. `dataclasses.asdict` gives what `lesson --json` prints for it."""

    lesson: str
    round: int
    """The round's number, counted from 1."""
    code: str
    """The lines in which the arms' scripts differ."""
    seed: int
    figures: dict[str, Figures]
    answer: Answer | None
    as_claimed: bool
    conclusion: str
    runs: list[str]


@dataclass(frozen=True)
class Result:
    """What one run of a round measured."""

    round: Round
    figures: Mapping[str, Figures]
    """The figures of each of the round's measures, by its name."""
    errors: tuple[str, ...] = ("", "")
    """Why each arm failed, if it did."""
    notes: Sequence[str] = ()
    """What else the students must know, such as that a trick had no effect."""
    device: str = "cpu"
    paths: tuple[Path, ...] = ()
    """The arms' run files. A demonstration has none."""
    frames: Sequence[Frame] = ()
    """The pages of a demonstration. A race has none."""
    replies: tuple[Any, ...] = (None, None)
    """For each arm, the service's reply to the request of the round's view."""

    @property
    def answer(self) -> Answer | None:
        """The answer that the figures give, or None if one that it needs is missing."""
        options = self.round.options
        figures = self.figures[options.measure]
        if len(figures) == 1:
            if figures[0] is None:
                return None
            return "same" if figures[0] <= options.margin else "different"
        a, b = figures
        if a is not None and b is not None:
            if abs(a - b) <= options.margin * max(abs(a), abs(b)):
                return "same"
            return "a" if (a > b) == (options.wins == "higher") else "b"
        # An arm that failed is never the better one, which settles a question that asks for that.
        if options.wins == measure(options.measure).better:
            if b is not None and self.errors[0]:
                return "b"
            if a is not None and self.errors[1]:
                return "a"
        return None

    @property
    def as_claimed(self) -> bool:
        """Whether there is an answer, the lesson expects no other, and all its checks hold."""
        if self.answer is None or self.failed_checks():
            return False
        return self.round.options.expect in ("unknown", self.answer)

    def failed_checks(self) -> list[Check]:
        return [check for check in self.round.checks if not self._holds(check)]

    def _holds(self, check: Check) -> bool:
        value = _checked_value(check, self.figures[check.measure])
        if value is None:
            return False
        if check.above is not None and value <= check.above:
            return False
        return check.below is None or value < check.below

    def headline(self) -> str:
        if self.answer is None:
            return "No answer: a figure is missing."
        return f"Measured here: {self.round.choices[self.answer]}."

    def findings(self) -> list[str]:
        """Sentences on what this machine has just measured."""
        lines = [self._describe_figures(name, figures) for name, figures in self.figures.items()]
        for arm, error in zip(self.round.arms, self.errors, strict=True):
            if error:
                lines.append(f"{arm.name}: {error}")
        return [*lines, *self.notes]

    def remarks(self) -> list[str]:
        """Sentences from the lesson file: its explanation, and the runs attached to it."""
        options = self.round.options
        lines = []
        if self.answer is not None and options.expect not in ("unknown", self.answer):
            claim = next(text for key, text in self.round.choices.items() if key == options.expect)
            lines.append(f"The lesson expects another answer ({claim}), and explains that one:")
        if options.explanation:
            lines.append(options.explanation)
        if options.gpu and self.device == "cpu":
            lines.append(f"This ran on the CPU. {options.gpu}")
        for arm in self.round.arms:
            if arm.recorded:
                lines.append(self._describe_recording(arm.name, arm.recorded))
        return lines

    def report(self, lesson_title: str, round_number: int, code: str) -> RoundReport:
        return RoundReport(
            lesson=lesson_title,
            round=round_number,
            code=code,
            seed=self.round.seed,
            figures=dict(self.figures),
            answer=self.answer,
            as_claimed=self.as_claimed,
            conclusion=" ".join([self.headline(), *self.findings()]),
            runs=[str(path) for path in self.paths],
        )

    def _describe_figures(self, name: str, figures: Figures) -> str:
        how = measure(name)
        title = how.capitalised_title
        if name in LAYER_MEASURES:
            title += f" in {self.round.options.layer}"
        values = ["not measured" if each is None else how.format(each) for each in figures]
        if len(values) == 1:
            return f"{title}: {values[0]}."
        a, b = self.round.arms
        return f"{title}: {values[0]} ({a.name}) against {values[1]} ({b.name})."

    def _describe_recording(self, arm_name: str, recording: Recording) -> str:
        parts = [arm_name]
        for name in self.round.measures:
            if name in recording.figures:
                how = measure(name)
                parts.append(f"{how.title} {how.format(recording.figures[name])}")
        text = f"Recorded elsewhere ({recording.where}, {recording.when}): {'; '.join(parts)}."
        if recording.differs:
            text += f" It differs in {recording.differs}."
        return text


def _checked_value(check: Check, figures: Figures) -> float | None:
    """The figure that a check is about, or None if one that it needs is missing."""
    by_side = {"a": figures[0], "b": figures[-1]}
    if check.of in by_side:
        return by_side[check.of]
    first_side, operation, second_side = check.of.split()
    first, second = by_side[first_side], by_side[second_side]
    if first is None or second is None:
        return None
    if operation == "-":
        return first - second
    if second == 0:
        return math.copysign(math.inf, first) if first else None
    return first / second
