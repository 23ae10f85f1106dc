"""Fits the batch size and the length of a run to data that is smaller than a template's."""

import math
from typing import NamedTuple

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.sections import TrainOptions

_TOO_FEW_STEPS = 100
_ENOUGH_STEPS = 300
_STEPS_PER_EPOCH = 16
_SMALLEST_BATCH_SIZE = 8


class LongerRun(NamedTuple):
    """Settings that give a run enough steps to learn from."""

    steps_before: int
    steps: int
    values: dict[str, int | float]
    """The dotted keys to set."""

    @property
    def problem(self) -> str:
        steps = "1 step" if self.steps_before == 1 else f"{self.steps_before} steps"
        return f"On so few samples a run has only {steps}, which may be too few to learn from."


def smaller_batches(train: TrainOptions, largest: int) -> dict[str, int | float]:
    """The keys that limit the batch size. The rate falls with its square root, as suits Adam."""
    if train.batch_size <= largest:
        return {}
    rate = train.lr * math.sqrt(largest / train.batch_size)
    return {"train.batch_size": largest, "train.lr": float(f"{rate:.2g}")}


def longer_run(experiment: Experiment, samples: int) -> LongerRun | None:
    """What to change if that many of the user's training samples give the run too few steps."""
    train = experiment.train
    if train.steps != "auto" or experiment.is_distributed or experiment.data.is_built_in:
        return None
    if any(model.weights for model in experiment.models.values()):
        return None  # Fine-tuning needs few steps.

    def steps_per_epoch(batch_size: int) -> int:
        return max(1, math.ceil(samples / (batch_size * experiment.micro_batches)))

    steps_before = train.epochs * steps_per_epoch(train.batch_size)
    if steps_before >= _TOO_FEW_STEPS:
        return None
    batch_size = _SMALLEST_BATCH_SIZE
    while steps_per_epoch(2 * batch_size) >= _STEPS_PER_EPOCH:
        batch_size *= 2
    per_epoch = steps_per_epoch(min(batch_size, train.batch_size))
    epochs = max(train.epochs, math.ceil(_ENOUGH_STEPS / per_epoch))
    values = {"train.epochs": epochs, **smaller_batches(train, batch_size)}
    return LongerRun(steps_before, epochs * per_epoch, values)
