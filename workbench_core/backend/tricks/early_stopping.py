"""Ends the run once validation has stopped getting better."""

from typing import Any

from workbench_core.backend.tricks.base import Code
from workbench_core.backend.tricks.judging import Judging
from workbench_core.spec.catalog import trick_options as declared


class EarlyStopping(Judging[declared.EarlyStopping]):
    def code(self) -> Code:
        gain = f" + {self.options.min_gain}" * bool(self.options.min_gain)
        return {
            "setup": "score_to_beat, waited = -math.inf, 0",
            "stop": "waited += 1\n"
            f"if {self.score_code} > score_to_beat{gain}:\n"
            f"    score_to_beat, waited = {self.score_code}, 0\n"
            f"if waited >= {self.options.patience}:\n"
            "    break",
        }

    def apply(self) -> None:
        super().apply()
        self._waited = 0

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        self._waited = 0 if self.improves(step, scores, self.options.min_gain) else self._waited + 1
        self.train_state.finished_early = self._waited >= self.options.patience
        self.prove(True, **self.best_so_far(), validations_since=self._waited)
        self.evidence["stopped_at_step"] = step if self.train_state.finished_early else "not needed"

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"waited": self._waited}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._waited = state["waited"]
        self.train_state.finished_early = self._waited >= self.options.patience
