"""What the user chooses about how a verdict is measured, and which choices go together."""

import math
from typing import Literal, Self

from pydantic import model_validator

from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Model

DEFAULT_SEEDS = 5
MOST_SEEDS = 1000


class VerdictSettings(Model):
    """How to measure a verdict, or each row of an ablation.

    Choices that do not go together raise an `InputError`.
    """

    seeds: int = DEFAULT_SEEDS
    """The number of whole runs of each arm. With folds, the number of repeats of all of them."""
    quick: bool = False
    """Measure only speed and memory, which need no whole runs, and spend less time on them."""
    tune_rate: bool = False
    """Find each arm's best learning rate before measuring quality."""
    only: Literal["quality", "speed"] | None = None
    """`quality` leaves out the trials of speed and memory. `speed` leaves out the whole runs."""
    folds: int | None = None
    """Cross-validate each arm on this many folds."""
    target: float | None = None
    """Also measure how soon each arm reaches this value of the main metric."""
    equal: Literal["time"] | None = None
    """Give both arms the same seconds of training, in place of the same samples."""
    cumulative: bool = False
    """An ablation starts with no tricks, and adds them one at a time."""
    order: tuple[str, ...] = ()
    """The tricks that a cumulative ablation adds first. The others follow in the usual order."""

    @property
    def measures_quality(self) -> bool:
        return not self.quick and self.only != "speed"

    @property
    def measures_speed(self) -> bool:
        return self.only != "quality"

    @property
    def times_whole_runs(self) -> bool:
        return self.target is not None or self.equal is not None

    def changed(self, **values: object) -> Self:
        """A copy with other values. Unlike `model_copy`, it checks that they go together."""
        return self.model_validate(self.model_dump() | values)

    @model_validator(mode="before")
    @classmethod
    def _repeat_folds_once(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("folds"):
            return {"seeds": 1} | given
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_ranges()
        if self.quick and self.only == "quality":
            raise InputError("--quick leaves quality out, so it cannot go with --only quality.")
        if not self.measures_quality:
            self._check_nothing_needs_whole_runs()
        if self.folds and self.target is not None:
            raise InputError(
                "--target needs independent runs, and folds share their training samples. "
                "Leave out --folds or --target."
            )
        if self.order and not self.cumulative:
            raise InputError("--order is the order of a cumulative ablation. Add --cumulative.")
        return self

    def _check_ranges(self) -> None:
        if not 1 <= self.seeds <= MOST_SEEDS:
            raise InputError(f"--seeds must be from 1 to {MOST_SEEDS:,}, not {self.seeds:,}.")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"--folds must be at least 2, not {self.folds}.")
        if self.target is not None and not math.isfinite(self.target):
            raise InputError(f"--target must be a score, such as 0.9, not {self.target}.")

    def _check_nothing_needs_whole_runs(self) -> None:
        is_given = {
            "--tune-lr": self.tune_rate,
            "--folds": self.folds is not None,
            "--target": self.target is not None,
            "--equal time": self.equal is not None,
        }
        without_runs = "--quick" if self.quick else "--only speed"
        for flag, given in is_given.items():
            if given:
                raise InputError(
                    f"{flag} needs whole runs, and {without_runs} trains none. "
                    "Leave out one of the two."
                )
