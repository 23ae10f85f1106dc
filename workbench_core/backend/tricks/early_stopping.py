"""Early stopping."""

from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.backend.tricks.score_tracking import (
    BestScore,
    ScoreTracker,
    too_few_validations,
)
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet, join


class EarlyStoppingState(BestScore):
    """The best score, and the number of validations since it was reached."""

    waited: int


class EarlyStopping(ScoreTracker[trick_options.EarlyStopping, EarlyStoppingState]):
    """Ends the run once the validation score has stopped improving."""

    def warning(self) -> str | None:
        return too_few_validations(self, 1 + self.options.patience)

    def code(self) -> Code:
        return {
            "setup": Snippet("score_to_beat = -math.inf\nwaited = 0", imports=("import math",)),
            "stop": join(self._counting_code(), self._stopping_code()),
        }

    def short_code(self) -> ShortCode:
        code = self.code()
        # The count is brought up to date before the checkpoint is saved, and acted on after that.
        return ShortCode(
            code | {"after_validation": self._counting_code(), "stop": self._stopping_code()},
            values=("score_to_beat", "waited"),
        )

    def _counting_code(self) -> Snippet:
        threshold = "score_to_beat"
        if self.options.min_gain:
            threshold += f" + {self.options.min_gain}"
        return Snippet(
            "waited += 1\n"
            f"if {self.score_code} > {threshold}:\n"
            f"    score_to_beat = {self.score_code}\n"
            "    waited = 0",
            scores=(self.metric,),
        )

    def _stopping_code(self) -> Snippet:
        return Snippet(f"if waited >= {self.options.patience}:\n    break")

    def apply(self) -> None:
        super().apply()
        self._waited = 0

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        if self.update_best(step, scores, self.options.min_gain):
            self._waited = 0
        else:
            self._waited += 1
        self.train_state.finished_early = self._waited >= self.options.patience
        self.prove(
            True,
            **self.best_as_evidence(),
            validations_since=self._waited,
            stopped_at_step=step if self.train_state.finished_early else "not needed",
        )

    def state_dict(self) -> EarlyStoppingState:
        return {**self.save_best(), "waited": self._waited}

    def load_state_dict(self, state: EarlyStoppingState) -> None:
        self.load_best(state)
        self._waited = state["waited"]
        self.train_state.finished_early = self._waited >= self.options.patience
