"""Keeping the best weights."""

import copy

from torch import Tensor

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.backend.tricks.score_tracking import (
    BestScore,
    ScoreTracker,
    too_few_validations,
)
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet

StateDicts = dict[str, dict[str, Tensor]]
"""Each model's `state_dict`, by the model's name."""


class BestWeightsState(BestScore):
    """The best score, and the weights that reached it."""

    kept: StateDicts


class BestWeights(ScoreTracker[trick_options.BestWeights, BestWeightsState]):
    """Makes the weights of the best validation the run's result, not those of the last step."""

    def warning(self) -> str | None:
        return too_few_validations(self, 1)

    def code(self) -> Code:
        return {
            "setup": Snippet(
                "best_score = -math.inf\nbest_weights = scored.state_dict()",
                imports=("import math",),
                reads=("scored",),
            ),
            "after_validation": Snippet(
                f"if {self.score_code} > best_score:\n"
                f"    best_score = {self.score_code}\n"
                "    best_weights = copy.deepcopy(scored.state_dict())",
                imports=("import copy",),
                reads=("scored",),
                scores=(self.metric,),
            ),
            "result": Snippet("scored.load_state_dict(best_weights)", reads=("scored",)),
        }

    def short_code(self) -> ShortCode:
        return ShortCode(self.code(), values=("best_score", "best_weights"))

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        if self.update_best(step, scores):
            models = self.train_state.validated_models
            self._keep({name: model.state_dict() for name, model in models.items()})
        self.prove(self.best_step > 0, **self.best_as_evidence())
        self.evidence[f"last_{self.metric}"] = scores[self.metric]

    def bytes_held_later(self) -> int:
        """The size of its copy of the weights, which is made only at the first validation."""
        models = self.train_state.validated_models.values()
        return held_bytes(tensor for model in models for tensor in model.state_dict().values())

    def state_dict(self) -> BestWeightsState:
        models = self.train_state.kept_models or {}
        kept = {name: model.state_dict() for name, model in models.items()}
        return {**self.save_best(), "kept": kept}

    def load_state_dict(self, state: BestWeightsState) -> None:
        self.load_best(state)
        if state["kept"]:
            self._keep(state["kept"])

    def _keep(self, weights: StateDicts) -> None:
        if not self.train_state.kept_models:
            self.train_state.kept_models = copy.deepcopy(self.train_state.validated_models)
        for name, model in self.train_state.kept_models.items():
            load_whole(model, weights[name])
