"""What early stopping and best weights share: following one validation score."""

import math
from typing import Any, TypeVar

from workbench_core.backend.tricks.base import Trick
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_options import BestWeights

Opts = TypeVar("Opts", bound=BestWeights)


class Judging(Trick[Opts]):
    @property
    def metric(self) -> str:
        main = TASKS.get(self.task.experiment.task).main_metric.removeprefix("val/")
        return main if self.options.metric == "main" else "loss"

    @property
    def sign(self) -> int:
        """1 where higher is better, else -1."""
        rises = (
            self.options.metric == "main" and TASKS.get(self.task.experiment.task).higher_is_better
        )
        return 1 if rises else -1

    @property
    def score_code(self) -> str:
        return f'{"-" * (self.sign < 0)}scores["{self.metric}"]'

    def unsupported_reason(self) -> str | None:
        if self.options.metric == "loss" and not self.task.validates_loss:
            return "This task has no validation loss. Judge by the main metric."
        return (
            None
            if len(self.task.dataset.val)
            else "It needs a validation split. Raise data.validation."
        )

    def apply(self) -> None:
        self.best, self.best_step = -math.inf, 0

    def improves(self, step: int, scores: dict[str, float], by: float = 0) -> bool:
        if better := self.sign * scores[self.metric] > self.best + by:
            self.best, self.best_step = self.sign * scores[self.metric], step
        return better

    def best_so_far(self) -> dict[str, Any]:
        return {f"best_{self.metric}": self.sign * self.best, "best_step": self.best_step}

    def state_dict(self) -> dict[str, Any]:
        return {"metric": self.metric, "best": self.best, "step": self.best_step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["metric"] == self.metric:
            self.best, self.best_step = state["best"], state["step"]
