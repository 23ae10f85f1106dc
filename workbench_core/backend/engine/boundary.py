"""Records the decision boundary of a classifier whose samples are two numbers.

It only watches: the pass over the grid runs in eval mode, on copies of the model's buffers, and
with the random generators restored afterwards.
"""

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.plane import survey_plane
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import (
    evaluating,
    leaving_no_trace,
    without_side_effects,
)
from workbench_core.store.boundary import frame_row, point_rows

CELLS = 80
"""The grid has this many cells along each feature."""
_CELLS_AT_ONCE = 1600


class BoundaryRecorder:
    """Asks the model about every cell of a grid that covers the samples."""

    def __init__(self, setup: Setup, recorder: Recorder) -> None:
        self._setup = setup
        self._recorder = recorder
        is_plane = setup.dataset.inputs.plane_names is not None
        self.applies = is_plane and setup.task.has_decision_boundary
        """Whether the run has a boundary to record. It is the same on every rank."""
        self._grid: Tensor | None = None
        self._has_failed = False

    def record(self, step: int, finished: bool) -> None:
        """Every rank calls this. The last frame is of the weights that the run ends with."""
        state = self._setup.train_state
        if finished:
            state.update_validated_models()
        if not state.ranks.is_main or self._has_failed:
            return
        models = state.final_models if finished else state.models
        try:
            with leaving_no_trace(models.values(), state.device):
                if self._grid is None:
                    self._grid = self._lay_out(step).to(state.device)
                probabilities = self._probabilities(models, self._grid)
        except Exception as error:  # A user's model may refuse the grid, and must still train.
            self._has_failed = True
            self._recorder.warn(f"The decision boundary cannot be drawn: {error}")
            return
        self._recorder.emit(frame_row(step, probabilities.reshape(CELLS, CELLS, -1)))

    def _probabilities(self, models: dict[str, nn.Module], grid: Tensor) -> np.ndarray:
        task = self._setup.task
        with evaluating(models.values()), torch.no_grad():
            detached = {name: without_side_effects(model) for name, model in models.items()}
            # A model may change its input in place, and the grid is needed again.
            parts = grid.clone().split(_CELLS_AT_ONCE)
            probabilities = [task.class_probabilities(detached, part) for part in parts]
        return torch.cat(probabilities).cpu().numpy()

    def _lay_out(self, step: int) -> Tensor:
        """Records the plane, and at the run's first step the samples. Returns the grid."""
        task = self._setup.task
        plane, splits = survey_plane(self._setup.dataset)
        self._recorder.emit(plane.to_fact())
        if step == 1:
            for split, (samples, points) in enumerate(splits):
                if len(samples):
                    self._recorder.emit(point_rows(step, split, samples, points))
        inputs = task.dataset.inputs
        grid = inputs.to_tensor(plane.grid(CELLS), task.preprocessing.scaling)
        assert isinstance(grid, Tensor)
        return grid.to(inputs.batch_dtype)
