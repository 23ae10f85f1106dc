"""What a round measured, the answer that follows from it, and both in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench_core.lessons.lesson_options import SIDES, Answer, Check, Recording
from workbench_core.lessons.measures import LAYER_MEASURES, measure
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import ENGLISH, Words, measure_key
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
    failed_checks: list[str]
    """A sentence for each of the round's checks that did not hold."""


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
    diverged: tuple[bool, ...] = (False, False)
    """Whether each arm failed because its loss was no longer finite."""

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

    def headline(self, words: Words = ENGLISH) -> str:
        if self.answer is None:
            return words.say("no_answer")
        return words.say("headline", answer=answer_labels(self.round, words)[self.answer])

    def title_of(self, name: str, words: Words = ENGLISH) -> str:
        """The title of one of the round's measures, with its layer if it has one."""
        title = words.measure_title(name)
        if name in LAYER_MEASURES:
            return words.say("measure_in_layer", measure=title, layer=self.round.options.layer)
        return title

    def formatted(self, name: str, words: Words = ENGLISH) -> list[str]:
        """The figures of one of the round's measures, as text."""
        return [
            words.say("not_measured") if each is None else measure(name).format(each)
            for each in self.figures[name]
        ]

    def findings(self, words: Words = ENGLISH) -> list[str]:
        """Sentences on what this machine has just measured."""
        lines = [self._describe_figures(name, words) for name in self.figures]
        return [*lines, *self.problems(words), *self.describe_failed_checks(words)]

    def problems(self, words: Words = ENGLISH) -> list[str]:
        """Sentences on arms that failed, and on anything else that got in the round's way."""
        lines = []
        for arm, error, diverged in zip(self.round.arms, self.errors, self.diverged, strict=True):
            if error:
                note = words.say("diverged") if diverged else error
                lines.append(words.say("about_arm", arm=arm.name, note=note))
        return [*lines, *self.notes]

    def describe_failed_checks(self, words: Words = ENGLISH) -> list[str]:
        return [self._describe_check(check, words) for check in self.failed_checks()]

    def disagreement(self, words: Words = ENGLISH) -> str:
        """What to say before the explanation if the lesson expects another answer, or else ""."""
        expected = self.round.options.expect
        if self.answer is None or expected == "unknown" or expected == self.answer:
            return ""
        return words.say("other_answer", answer=answer_labels(self.round, words)[expected])

    def footnotes(self, words: Words = ENGLISH) -> list[str]:
        """Sentences on what a GPU would show, and on the runs that are attached to the lesson."""
        lines = []
        if self.round.options.gpu and self.device == "cpu":
            lines.append(words.say("ran_on_cpu", text=self.round.options.gpu))
        for arm in self.round.arms:
            if arm.recorded:
                lines.append(self._describe_recording(arm.name, arm.recorded, words))
        return lines

    def remarks(self, words: Words = ENGLISH) -> list[str]:
        """Sentences from the lesson file: its explanation, and the runs attached to it."""
        lines = [self.disagreement(words), self.round.options.explanation, *self.footnotes(words)]
        return [line for line in lines if line]

    def report(
        self, lesson_title: str, round_number: int, code: str, words: Words = ENGLISH
    ) -> RoundReport:
        return RoundReport(
            lesson=lesson_title,
            round=round_number,
            code=code,
            seed=self.round.seed,
            figures=dict(self.figures),
            answer=self.answer,
            as_claimed=self.as_claimed,
            conclusion=" ".join([self.headline(words), *self.findings(words)]),
            runs=[str(path) for path in self.paths],
            failed_checks=self.describe_failed_checks(words),
        )

    def _describe_figures(self, name: str, words: Words) -> str:
        title = self.title_of(name, words)
        values = self.formatted(name, words)
        if len(values) == 1:
            return words.say("one_figure", measure=title, value=values[0])
        a, b = self.round.arms
        return words.say(
            "two_figures", measure=title, a=values[0], arm_a=a.name, b=values[1], arm_b=b.name
        )

    def _describe_check(self, check: Check, words: Words) -> str:
        figures = self.figures[check.measure]
        title = self.title_of(check.measure, words)
        names = dict(zip(SIDES, (arm.name for arm in self.round.arms), strict=True))
        as_text = measure(check.measure).format
        if len(figures) == 1:
            subject = title
        elif check.of in names:
            subject = words.say("check_of_arm", measure=title, arm=names[check.of])
        else:
            first, operation, second = check.of.split()
            key = "check_of_difference" if operation == "-" else "check_of_ratio"
            subject = words.say(key, measure=title, first=names[first], second=names[second])
            if operation == "/":
                as_text = "{:.3g}".format
        limits = {"low": check.above, "high": check.below}
        texts = {name: as_text(limit) for name, limit in limits.items() if limit is not None}
        if len(texts) == 2:
            claim = words.say("check_between", **texts)
        else:
            claim = words.say("check_above" if "low" in texts else "check_below", **texts)
        value = _checked_value(check, figures)
        measured = words.say("not_measured") if value is None else as_text(value)
        return words.say("check_failed", subject=subject, claim=claim, value=measured)

    def _describe_recording(self, arm_name: str, recording: Recording, words: Words) -> str:
        parts = [arm_name]
        for name in self.round.measures:
            if name in recording.figures:
                how = measure(name)
                title = words.own.get(measure_key(name)) or how.title
                parts.append(f"{title} {how.format(recording.figures[name])}")
        text = words.say(
            "recorded", where=recording.where, when=recording.when, figures="; ".join(parts)
        )
        if recording.differs:
            text += " " + words.say("recorded_differs", keys=recording.differs)
        return text


def answer_labels(round: Round, words: Words) -> dict[Answer, str]:
    """The round's possible answers, each with its label in the lesson's language."""
    if "different" in round.choices:
        return {"same": words.say("the_same"), "different": words.say("different")}
    return {**round.choices, "same": words.say("about_the_same")}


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
