"""What the tricks that follow a validation score share."""

import math
from typing import Any, TypedDict, TypeVar

from workbench_core.backend.tricks.base import StateT, Trick
from workbench_core.spec.catalog.trick_options import BestWeights
from workbench_core.spec.catalog.trick_results import Evidence
from workbench_core.spec.experiment.batch_plan import batch_plan_of

ScoreOptionsT = TypeVar("ScoreOptionsT", bound=BestWeights)


def too_few_validations(trick: Trick[Any, Any], needed: int) -> str | None:
    """A warning, if `train.validate_every` leaves a trick too few validations to ever act.

    `needed` counts those before the last step, after which there is nothing left to change.
    """
    experiment = trick.experiment
    train = experiment.train
    if train.validate_every == 1 or experiment.changes:
        return None
    if train.steps == "auto":
        earlier_epochs = train.epochs - 1
    else:
        ranks = trick.train_state.ranks.count if experiment.ranks == "auto" else experiment.ranks
        step_ends = batch_plan_of(experiment, ranks).step_ends(len(trick.task.dataset.train))
        earlier_epochs = (train.steps - 1) // len(step_ends)
    validations = earlier_epochs // train.validate_every
    if validations >= needed:
        return None
    return (
        f"{trick.key} can never act: it needs {needed} or more validations before the last step, "
        f"and this run has {validations}. Lower train.validate_every, or train for longer."
    )


class BestScore(TypedDict):
    """The best validation so far, as a checkpoint keeps it."""

    metric: str
    best: float
    """Negated for a metric where lower is better."""
    step: int


class ScoreTracker(Trick[ScoreOptionsT, StateT]):
    """A trick that remembers the best value of a validation score, and its step."""

    @property
    def metric(self) -> str:
        if self.options.metric == "main":
            return self.task.entry.main_metric.removeprefix("val/")
        return "loss"

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        if self.options.metric == "main" and self.task.entry.higher_is_better:
            return 1
        return -1

    @property
    def score_code(self) -> str:
        """A script's expression for the score, with the sign that makes higher better."""
        score = f'scores["{self.metric}"]'
        return score if self.sign > 0 else f"-{score}"

    def unsupported_reason(self) -> str | None:
        if self.options.metric == "loss" and not self.task.validates_loss:
            return f"This task has no validation loss. Set {self.key}.metric to 'main'."
        if not len(self.task.dataset.val):
            return "It needs a validation split. Raise data.validation."
        if self.task.experiment.train.validate_every == 0:
            return "It needs validations during the run. Set train.validate_every to 1 or more."
        return None

    def apply(self) -> None:
        self.best = -math.inf
        self.best_step = 0

    def update_best(self, step: int, scores: dict[str, float], min_gain: float = 0) -> bool:
        """Take the score as the new best if it beats the old one, and return whether it did."""
        score = self.sign * scores[self.metric]
        improved = score > self.best + min_gain
        if improved:
            self.best = score
            self.best_step = step
        return improved

    def best_as_evidence(self) -> Evidence:
        return {f"best_{self.metric}": self.sign * self.best, "best_step": self.best_step}

    def save_best(self) -> BestScore:
        return {"metric": self.metric, "best": self.best, "step": self.best_step}

    def load_best(self, state: BestScore) -> None:
        if state["metric"] == self.metric:  # A branch may follow another metric.
            self.best = state["best"]
            self.best_step = state["step"]
