"""A round of a lesson: one question, and the two arms that race to answer it."""

from dataclasses import dataclass, replace
from typing import Self

from workbench_core.lessons.lesson_options import Answer, Check, Knob, Recording, RoundOptions
from workbench_core.lessons.measures import measure
from workbench_core.spec.experiment.experiment import Experiment


@dataclass(frozen=True)
class Arm:
    """One of the two experiments that a round compares."""

    name: str
    experiment: Experiment
    recorded: Recording | None = None
    """A run of this arm from another machine, if one is attached."""


@dataclass(frozen=True)
class Round:
    """One question of a lesson, and the two arms whose race answers it."""

    options: RoundOptions
    arms: tuple[Arm, Arm]
    checks: tuple[Check, ...] = ()
    """Further claims, which must hold as the expected answer must."""
    knob: Knob | None = None

    @property
    def seed(self) -> int:
        """The seed of the first arm."""
        return self.arms[0].experiment.seed

    @property
    def measures(self) -> list[str]:
        """The names of all the measures to report. The first one settles the question."""
        checked = [check.measure for check in self.checks]
        return list(dict.fromkeys([self.options.measure, *self.options.also, *checked]))

    @property
    def timed(self) -> bool:
        return any(measure(name).timed for name in self.measures)

    @property
    def choices(self) -> dict[Answer, str]:
        """The possible answers, each with its label."""
        if self.options.measure == "weights":
            return {"same": "The same", "different": "Different"}
        return {"a": self.arms[0].name, "b": self.arms[1].name, "same": "About the same"}

    def varied(self, seed_offset: int = 0, steps: int | None = None) -> Self:
        """A copy with `seed_offset` added to both seeds, and runs of `steps` steps if given."""

        def vary(arm: Arm) -> Arm:
            values = {"seed": (arm.experiment.seed + seed_offset) % 2**31}
            if steps:
                values["train.steps"] = steps
            return replace(arm, experiment=arm.experiment.with_values(values))

        return replace(self, arms=(vary(self.arms[0]), vary(self.arms[1])))
