"""Hands over the weights of the best validation, not those of the last step."""

import copy
from typing import Any

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code
from workbench_core.backend.tricks.judging import Judging
from workbench_core.spec.catalog import trick_options as declared


class BestWeights(Judging[declared.BestWeights]):
    def code(self) -> Code:
        return {
            "setup": "best_score, best_weights = -math.inf, scored.state_dict()",
            "after_validation": f"if {self.score_code} > best_score:\n"
            f"    best_score, best_weights = {self.score_code}, copy.deepcopy(scored.state_dict())",
            "result": "scored.load_state_dict(best_weights)",
        }

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        if self.improves(step, scores):
            self._keep(
                {name: model.state_dict() for name, model in self.train_state.scored.items()}
            )
        self.prove(
            self.best_step, **self.best_so_far(), **{f"last_{self.metric}": scores[self.metric]}
        )

    def bytes_held_later(self) -> int:
        """The copy of the weights is made only at the first validation."""
        models = self.train_state.scored.values()
        return held_bytes(tensor for model in models for tensor in model.state_dict().values())

    def state_dict(self) -> dict[str, Any]:
        kept = {name: model.state_dict() for name, model in (self.train_state.kept or {}).items()}
        return super().state_dict() | {"kept": kept}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if state["kept"]:
            self._keep(state["kept"])

    def _keep(self, weights: dict[str, Any]) -> None:
        self.train_state.kept = self.train_state.kept or copy.deepcopy(self.train_state.scored)
        for name, model in self.train_state.kept.items():
            load_whole(model, weights[name])
