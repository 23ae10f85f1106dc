"""Has a run validate and save the evaluation weights of a schedule-free optimizer."""

import copy
from contextlib import AbstractContextManager

from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.optim.evaluation_weights import evaluation_weights
from workbench_core.backend.training.batch_norm_statistics import recompute_batch_norm
from workbench_core.backend.training.state import TrainState


class EvaluatedModels:
    """Copies of the models that take the evaluation weights, so that training never sees those."""

    def __init__(self, state: TrainState, norm_batches: int) -> None:
        self._state = state
        self._norm_batches = norm_batches
        self._copies = copy.deepcopy(state.models)
        self._is_stale = True

    def install(self) -> None:
        """Call this before the tricks start, since one may validate an average in their place."""
        state = self._state
        state.validated_models = self._copies
        state.evaluation_weights = self._evaluation_weights
        state.validation.updates.append(self._update)
        for optimizer in state.optimizers.values():
            optimizer.register_step_post_hook(self._note_step)

    def _note_step(self, *hook_arguments: object) -> None:
        self._is_stale = True

    def _evaluation_weights(self) -> AbstractContextManager[None]:
        self._is_stale = True  # An average moves even when the scaler has skipped the update.
        return evaluation_weights(*self._state.optimizers.values())

    def _update(self) -> None:
        state = self._state
        if not self._is_stale:
            return
        with self._evaluation_weights():
            for name, model in state.models.items():
                load_whole(self._copies[name], model.state_dict())
        recompute_batch_norm(state, state.validated_models, self._norm_batches)
        self._is_stale = False
