"""Records the decision boundary of a classifier whose samples are two numbers.

It only watches: the pass over the grid runs in eval mode, on copies of the model's buffers, and
with the random generators restored afterwards.
"""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data import keyed
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import (
    evaluating,
    leaving_no_trace,
    without_side_effects,
)
from workbench_core.backend.tasks.base import Task
from workbench_core.store.boundary import Plane, Points, frame_row, point_rows

CELLS = 80
"""The grid has this many cells along each feature."""
MOST_POINTS = 2000
"""Of each split."""
_MARGIN = 0.06
_CELLS_AT_ONCE = 1600


def grid_inputs(task: Task, plane: Plane, cells: int = CELLS) -> Tensor:
    """The model's input for the middle of each cell, row by row."""
    columns, rows = np.meshgrid(plane.centres(0, cells), plane.centres(1, cells))
    grid = np.stack([columns.ravel(), rows.ravel()], axis=1).astype(np.float32)
    inputs = task.dataset.inputs.to_tensor(grid, task.preprocessing.scaling)
    assert isinstance(inputs, Tensor)
    return inputs.to(task.dataset.inputs.batch_dtype)


class BoundaryRecorder:
    """Asks the model about every cell of a grid that covers the samples."""

    def __init__(self, setup: Setup, recorder: Recorder) -> None:
        self._setup = setup
        self._recorder = recorder
        self._names = setup.dataset.inputs.plane_names
        self.applies = setup.task.has_decision_boundary and self._names is not None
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
        assert self._names is not None
        dataset = self._setup.dataset
        splits = [self._read(dataset.train), self._read(dataset.validated)]
        positions = np.concatenate([points.positions for _, points in splits]).astype(float)
        low, high = positions.min(axis=0), positions.max(axis=0)
        margin = np.where(high > low, _MARGIN * (high - low), np.maximum(1, _MARGIN * abs(low)))
        plane = Plane(
            list(self._names),
            (low - margin).tolist(),
            (high + margin).tolist(),
            [len(dataset.train), len(dataset.validated)],
        )
        self._recorder.emit(plane.to_fact())
        if step == 1:
            for split, (samples, points) in enumerate(splits):
                if len(samples):
                    self._recorder.emit(point_rows(step, split, samples, points))
        return grid_inputs(self._setup.task, plane)

    def _read(self, split: np.ndarray) -> tuple[np.ndarray, Points]:
        """Some readable samples of a split, in an order that is the same in every session."""
        dataset = self._setup.dataset
        rows = {}
        for sample in keyed.shuffled(split, keyed.ORDER)[:MOST_POINTS].tolist():
            with suppress(BadSample):
                row = dataset.read(sample)
                if np.isfinite(row).all():
                    rows[sample] = row
        samples = np.array(list(rows), np.int64)
        positions = np.array(list(rows.values()), np.float32).reshape(-1, 2)
        return samples, Points(positions, dataset.labels[samples])
