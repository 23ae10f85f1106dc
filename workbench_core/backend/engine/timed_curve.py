"""Records the main metric against the training time, at the points of `train.curve_points`.

It only watches: no trick hears of these validations, and they leave no trace in the run's state.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from workbench_core.backend.data.seeding import restoring_generators
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Setup
from workbench_core.spec.experiment.records import row
from workbench_core.store.timed_curve import point_row, samples_rows


def curve_steps(points: int, total_steps: int) -> set[int]:
    """The first step, and up to `points` more. They lie closer early, where scores move fastest."""
    if points == 0:
        return set()
    later = (math.ceil(total_steps * point**2 / points**2) for point in range(1, points + 1))
    return {1, *later}


class CurveRecorder:
    """Scores the whole validation split at each point of the curve."""

    def __init__(self, setup: Setup, position: Position, recorder: Recorder) -> None:
        self._setup = setup
        self._position = position
        self._recorder = recorder
        self._steps = curve_steps(setup.experiment.train.curve_points, setup.total_steps)
        self._samples = np.sort(setup.dataset.val)
        self._recorded_step = position.step

    def is_due(self, finished: bool) -> bool:
        """A run's last step is a point too, even if it has ended early."""
        step = self._position.step
        if not self._steps or step == self._recorded_step:
            return False
        return finished or step in self._steps

    def record(self, finished: bool) -> None:
        """Every rank calls this."""
        setup, samples, step = self._setup, self._samples, self._position.step
        self._recorded_step = step
        setup.train_state.update_validated_models()  # This must not be undone below.
        with without_a_trace(setup):
            models = setup.train_state.validated_models
            validation = evaluate(setup, models, setup.dataset.val, finished)
            if not setup.train_state.ranks.is_main:
                return
            scores = validation.sample_scores_by_part()
        if step == 1:
            self._recorder.emit(samples_rows(step, samples, setup.dataset.groups[samples]))
        self._recorder.emit(point_row(step, self._position.seconds, samples, scores))
        if "all" in scores:
            name = setup.task.entry.main_metric.removeprefix("val/")
            self._recorder.emit(row(f"metrics/curve/{name}", step, value=scores["all"].score))


@contextmanager
def without_a_trace(setup: Setup) -> Iterator[None]:
    """Undoes what an ordinary validation may change, beyond torch's random state."""
    state = setup.train_state
    known_bad = dict(setup.loader.bad)
    buffers = [buffer for model in state.validated_models.values() for buffer in model.buffers()]
    copies = [buffer.clone() for buffer in buffers]
    no_grad = state.no_grad
    state.no_grad = torch.no_grad  # A trick may have put in one that counts its uses.
    objective = setup.task.objective
    own_metrics = objective.metrics
    objective.metrics = {}  # A user's trick could act on what its `metric` has seen.
    try:
        with restoring_generators():
            yield
    finally:
        state.no_grad = no_grad
        objective.metrics = own_metrics
        with torch.no_grad():
            for buffer, copy in zip(buffers, copies, strict=True):
                buffer.copy_(copy)
        setup.restore_bad_samples(known_bad)
