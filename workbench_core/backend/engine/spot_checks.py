"""Shows how a run of few epochs is doing between its validations.

A spot check scores a small, fixed part of the validation split, and has the task demonstrate its
model. Like the timed curve it only watches: no trick hears of it, and it leaves no trace.
"""

import numpy as np
import torch

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.reporter import Reporter
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.timed_curve import without_a_trace
from workbench_core.backend.engine.validation import Validation
from workbench_core.backend.probes.eager_pass import evaluating, leaving_no_trace

_SHARE_OF_TRAINED_SAMPLES = 0.05
"""What all of a run's spot checks score together. Scoring costs about a third of training."""


def spot_steps(count: int, total_steps: int) -> set[int]:
    """Evenly spaced steps, from the first on. The last step has a validation instead."""
    steps = {max(total_steps * number // count, 1) for number in range(count)}
    return steps - {total_steps}


class SpotChecks:
    """Takes the spot checks that the task asks for, and records its demonstrations."""

    def __init__(self, setup: Setup, position: Position, reporter: Reporter) -> None:
        self._setup = setup
        self._position = position
        self._reporter = reporter
        count = setup.task.spot_checks(setup.total_steps, setup.train_state.device)
        self._steps = spot_steps(count, setup.total_steps)
        self._checked_step = position.step

    @property
    def is_due(self) -> bool:
        step = self._position.step
        return step in self._steps and step != self._checked_step

    def check(self) -> None:
        """Every rank calls this."""
        setup, state = self._setup, self._setup.train_state
        self._checked_step = self._position.step
        state.update_validated_models()  # This must not be undone below.
        with without_a_trace(setup):
            validation = Validation(setup.task, [])
            if len(setup.dataset.validated):
                validation = evaluate(setup, state.validated_models, self._samples())
            if state.ranks.is_main:
                self._reporter.record_scores("spot", validation.scores())
        self._demonstrate(validation)

    def after_validation(self, validation: Validation, finished: bool) -> None:
        """Demonstrates at the end and, without spot checks, at the 1st, 2nd, 4th... validation."""
        every = self._setup.experiment.train.validate_every
        if finished or (not self._steps and (self._position.epoch // every).bit_count() == 1):
            self._checked_step = self._position.step
            self._demonstrate(validation)

    def _samples(self) -> np.ndarray:
        plan, validated = self._setup.batch_plan, np.sort(self._setup.dataset.validated)
        trained = self._setup.total_steps * plan.effective_batch
        count = round(_SHARE_OF_TRAINED_SAMPLES * trained / len(self._steps))
        return validated[evenly_spaced(len(validated), max(count, plan.batch_size))]

    def _demonstrate(self, validation: Validation) -> None:
        state, task = self._setup.train_state, self._setup.task
        if not (task.demonstrates and state.ranks.is_main):
            return
        models = state.validated_models
        with (
            leaving_no_trace(models.values(), state.device),
            evaluating(models.values()),
            torch.no_grad(),
        ):
            tables = task.demonstrate(models, validation.raw, state.device)
        self._reporter.show(tables)
