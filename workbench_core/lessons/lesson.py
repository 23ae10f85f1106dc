"""A lesson as its file states it: a text, an experiment, and rounds that compare two arms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.lessons.lesson_options import (
    FORMAT,
    SIDES,
    Heading,
)
from workbench_core.lessons.round_parsing import parse_round, without_keys
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.options import as_table
from workbench_core.spec.experiment.changes import differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.earlier_runs import code_to_trust

_MOST_ROUNDS = 100
_KEYS_OF_FORMAT_2 = ("summary", "language", "words", "view", "view_options")


@dataclass(frozen=True)
class Lesson:
    """A checked, immutable lesson. Get one from `load_lesson` or `Lesson.from_table`."""

    title: str
    text: str
    experiment: Experiment
    """What every arm starts from."""
    rounds: tuple[Round, ...]
    format: int = 1
    summary: str = ""
    language: str = ""
    words: Words = field(default_factory=Words)
    folder: Path | None = field(default=None, compare=False)
    """Where the pictures of its texts are."""

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Checks a parsed lesson file. Relative paths start at `folder`."""
        version = table.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"This lesson has format {version}, and this Trickbench reads up to {FORMAT}. "
                "Upgrade Trickbench to open it."
            )
        rounds = table.get("rounds")
        if not isinstance(rounds, list) or not 0 < len(rounds) <= _MOST_ROUNDS:
            raise InputError(f"A lesson needs from 1 to {_MOST_ROUNDS} [[rounds]]. Check the file.")
        heading = Heading.parse(without_keys(table, "experiment", "rounds"), "")
        base = Experiment.from_table(as_table(table.get("experiment", {}), "experiment"), folder)
        parsed = []
        for number, each in enumerate(rounds, 1):
            try:
                parsed.append(parse_round(as_table(each, "rounds"), base, folder))
            except InputError as error:
                raise InputError(f"In round {number}: {error}") from None
        return cls(
            heading.title,
            heading.text,
            base,
            tuple(parsed),
            format=heading.format,
            summary=heading.summary,
            language=heading.language,
            words=Words(heading.words),
            folder=folder,
        )

    def to_table(self) -> dict[str, Any]:
        rounds = []
        for round in self.rounds:
            table = _without_unused_keys(round.options.to_table())
            if round.checks:
                table["checks"] = [check.model_dump(exclude_none=True) for check in round.checks]
            if round.knob:
                table["knob"] = round.knob.to_table()
            for side, arm in zip(SIDES, round.arms, strict=True):
                values = values_between(self.experiment, arm.experiment)
                table[side] = {"name": arm.name, "set": values}
                if arm.recorded:
                    table[side]["recorded"] = arm.recorded.to_table()
            rounds.append(table)
        heading = Heading(
            format=self.format,
            title=self.title,
            text=self.text,
            summary=self.summary,
            language=self.language,
            words=dict(self.words.own),
        )
        return {
            **_without_unused_keys(heading.to_table()),
            "experiment": self.experiment.to_table(),
            "rounds": rounds,
        }

    @property
    def experiments(self) -> list[Experiment]:
        """The lesson's own experiment, and that of every arm."""
        return [self.experiment, *(arm.experiment for each in self.rounds for arm in each.arms)]

    def python_files(self) -> list[Path]:
        """The user's code that the lesson names, which runs only once it is trusted."""
        files = [file for experiment in self.experiments for file in code_to_trust(experiment)]
        return list(dict.fromkeys(files))


def values_between(old: Experiment, new: Experiment) -> dict[str, JsonValue]:
    """The dotted keys that turn `old` into `new`, even where their tasks or models differ."""
    values = differences(old, new)
    if old.task != new.task:
        # Changing the task resets these keys, so they must be stated even where they are equal.
        table = new.to_table()
        values |= {key: table[key] for key in ("model", "models", "task_options") if key in table}
        values["data.source"] = table["data"]["source"]
    models = dict(values.pop("models", {}))
    if "model" in values:
        models["main"] = values.pop("model")
    for name, model in models.items():
        values[f"models.{name}"] = model  # Each model is replaced as a whole.
    if old.changes and not new.changes:
        values["changes"] = []
    return values


def _without_unused_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A release that reads only format 1 would refuse these keys, even empty."""
    return {key: value for key, value in table.items() if value or key not in _KEYS_OF_FORMAT_2}
