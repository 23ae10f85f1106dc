"""The Lesson: an immutable, checked statement of its text, its experiment and its rounds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from workbench_core.errors import InputError
from workbench_core.lessons.measures import OF_A_LAYER, measure
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.options import Options, as_table, option
from workbench_core.spec.experiment.changes import differences, dotted
from workbench_core.spec.experiment.experiment import Experiment

FORMAT = 1
SIDES = ("a", "b")
Answer = Literal["a", "b", "same", "different"]
_MOST_ROUNDS = 100


class Heading(Options):
    format: int = option(FORMAT, "Version of the lesson format.", low=1, high=FORMAT)
    title: str = option("Untitled lesson", "Shown on the start page and above the text.")
    text: str = option("", "A few sentences that open the first round.")


class Question(Options):
    text: str = option("", "What this round adds to the lesson's text.")
    question: str = option("Which does better?", "What the class predicts.")
    measure: str = option("val/accuracy", "The figure that settles the question.")
    wins: Literal["higher", "lower"] = option("higher", "Which arm is the question's answer.")
    margin: float = option(
        0.02,
        "Figures count as the same within this share of the larger. For 'weights', the largest "
        "difference that counts as none.",
        low=0,
        high=1,
    )
    expect: Answer | Literal["unknown"] = option(
        "unknown", "The lesson's claim. The player says so when this machine measures otherwise."
    )
    explanation: str = option("", "Shown below the measured conclusion.")
    also: tuple[str, ...] = option((), "Further measures to report.")
    layer: str = option("", "For histograms, and for the measures that are of one layer.")
    show: Literal["curves", "histograms", "images"] = option(
        "curves", "What stands beside the training loss: a validation curve, or one of the others."
    )
    gpu: str = option("", "Says what only a GPU would show. Shown when the race ran without one.")
    demonstration: str = option("", "A built-in demonstration, in place of a race.")


class Recording(Options):
    where: str = option("", "The device that it ran on.")
    when: str = option("", "The day that it began.")
    differs: str = option("", "The keys in which it differs from the arm.")
    figures: dict[str, float] = option({}, "By measure.")
    steps: tuple[float, ...] = option((), "Of the training loss.")
    seconds: tuple[float, ...] = option((), "The time at each of those steps.")
    losses: tuple[float, ...] = option((), "The smoothed training loss at each.")


@dataclass(frozen=True)
class Arm:
    name: str
    experiment: Experiment
    recorded: Recording | None = None
    """A run from elsewhere."""


@dataclass(frozen=True)
class Round:
    asks: Question
    arms: tuple[Arm, Arm]

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys([self.asks.measure, *self.asks.also]))

    @property
    def timed(self) -> bool:
        return any(measure(name).timed for name in self.measures)

    @property
    def choices(self) -> dict[Answer, str]:
        if self.asks.measure == "weights":
            return {"same": "The same", "different": "Different"}
        return {"a": self.arms[0].name, "b": self.arms[1].name, "same": "About the same"}

    def varied(self, seeds_on: int = 0, steps: int | None = None) -> Self:
        """With later seeds, or cut short."""

        def vary(arm: Arm) -> Arm:
            values = {"seed": (arm.experiment.seed + seeds_on) % 2**31}
            values |= {"train.steps": steps} if steps else {}
            return replace(arm, experiment=arm.experiment.with_values(values))

        return replace(self, arms=(vary(self.arms[0]), vary(self.arms[1])))


@dataclass(frozen=True)
class Lesson:
    title: str
    text: str
    experiment: Experiment
    rounds: tuple[Round, ...]

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Check a parsed lesson file. Relative paths start at `folder`."""
        if isinstance(version := table.get("format"), int) and version > FORMAT:
            raise InputError(
                f"This lesson has format {version}, and this Trickbench reads up to {FORMAT}. "
                "Upgrade Trickbench to open it."
            )
        rounds = table.get("rounds")
        if not isinstance(rounds, list) or not 0 < len(rounds) <= _MOST_ROUNDS:
            raise InputError(f"A lesson needs from 1 to {_MOST_ROUNDS} [[rounds]]. Check the file.")
        heading = Heading.parse(_without(table, "experiment", "rounds"), "")
        base = Experiment.from_table(as_table(table.get("experiment", {}), "experiment"), folder)
        parsed = []
        for number, each in enumerate(rounds, 1):
            try:
                parsed.append(_parse_round(as_table(each, "rounds"), base, folder))
            except InputError as error:
                raise InputError(f"In round {number}: {error}") from None
        return cls(heading.title, heading.text, base, tuple(parsed))

    def to_table(self) -> dict[str, Any]:
        def arm_table(arm: Arm) -> dict[str, Any]:
            recorded = {"recorded": arm.recorded.to_table()} if arm.recorded else {}
            return {"name": arm.name, "set": settings(self.experiment, arm.experiment), **recorded}

        return {
            **Heading(title=self.title, text=self.text).to_table(),
            "experiment": self.experiment.to_table(),
            "rounds": [
                each.asks.to_table() | dict(zip(SIDES, map(arm_table, each.arms), strict=True))
                for each in self.rounds
            ],
        }

    @property
    def experiments(self) -> list[Experiment]:
        return [self.experiment, *(arm.experiment for each in self.rounds for arm in each.arms)]

    def python_files(self) -> list[Path]:
        return list(dict.fromkeys(f for each in self.experiments for f in each.python_files()))


def settings(old: Experiment, new: Experiment) -> dict[str, Any]:
    """The dotted keys that turn `old` into `new`."""
    values = differences(old, new)
    if old.task != new.task:  # Which resets these, so that even what is alike must be said.
        table = new.to_table()
        values |= {k: table[k] for k in ("model", "models", "task_options") if k in table}
        values["data.source"] = table["data"]["source"]
    models = values.pop("models", {}) | ({"main": values.pop("model")} if "model" in values else {})
    values |= {f"models.{name}": table for name, table in models.items()}  # Each replaced whole.
    return values | ({"changes": []} if old.changes and not new.changes else {})


def _without(table: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}


def _parse_round(table: Mapping[str, Any], base: Experiment, folder: Path | None) -> Round:
    base = base.with_values(_dotted(table.get("set", {})), folder) if "set" in table else base
    asks = Question.parse(_without(table, "set", *SIDES), "")
    if asks.demonstration:
        asks = asks.model_copy(update={"measure": DEMONSTRATIONS.get(asks.demonstration).measure})
    a, b = (_parse_arm(as_table(table.get(side, {}), side), side, base, folder) for side in SIDES)
    made = Round(asks, (a, b))
    for name in made.measures:
        measure(name)
    if asks.expect not in ("unknown", *made.choices):
        raise InputError(f"For this measure, expect must be one of: {', '.join(made.choices)}.")
    probed = asks.layer and all("histograms" in arm.experiment.tricks for arm in made.arms)
    if not probed and (asks.show == "histograms" or set(made.measures) & set(OF_A_LAYER)):
        raise InputError("Name a layer, and switch the histograms trick on in both arms.")
    return made


def _parse_arm(table: Mapping[str, Any], side: str, base: Experiment, folder: Path | None) -> Arm:
    name = table.get("name", side.upper())
    if not isinstance(name, str) or _without(table, "name", "set", "recorded"):
        raise InputError(f"'{side}' takes a name, which is text, and the tables set and recorded.")
    recorded = None
    if "recorded" in table:
        recorded = Recording.parse(table["recorded"], f"{side}.recorded")
        if not len(recorded.steps) == len(recorded.seconds) == len(recorded.losses):
            raise InputError(
                f"The lists of {side}.recorded differ in length. Attach the run again."
            )
    return Arm(name, base.with_values(_dotted(table.get("set", {})), folder), recorded)


def _dotted(values: Any) -> dict[str, Any]:
    return dotted(as_table(values, "set"))
