"""The result of a cross-validation. `model_dump` gives what `run --folds --json` prints."""

from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.verdicts import Interval


class FoldScore(Model):
    """How the run that validates on one fold ended. Repeats and folds count from 1."""

    repeat: int
    fold: int
    seed: int
    samples: int
    """The number of samples that were scored."""
    score: float | None
    """None if the run failed, and `error` then says why."""
    error: str | None
    run: str | None
    """The name of the run's file, in the folder `CrossValidation.runs`."""


class CrossValidation(Model):
    """An experiment's main metric on every fold, and the mean with its interval."""

    metric: str
    higher_is_better: bool
    folds: int
    repeats: int
    score: Interval
    each: list[FoldScore]
    samples: int
    """The number of different samples that were scored."""
    groups: int | None
    """The number of groups that those belong to, if the data is grouped."""
    stratified: bool = False
    """Whether the folds were balanced by class."""
    held_back: bool
    """Whether the runs chose something on half of each fold, and were scored on the other half."""
    failed: int = 0
    """The number of runs without a score. `score` is the mean of the others."""
    reused: int
    """The number of runs that were not trained again."""
    notes: list[str]
    runs: str | None
    """The folder of the runs."""
