"""Trains an experiment again without a run file, so that it can be measured between its steps.

A run is decided by its experiment, so on a CPU the replay repeats the run to the last bit.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Self

import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.batches import steps_from
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.setup import assemble
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.probes.eager_pass import leaving_no_trace, without_side_effects
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress


class Replay:
    """One experiment, ready to train. Of a task with several phases, the first is measured."""

    def __init__(self, experiment: Experiment) -> None:
        if experiment.is_distributed or experiment.changes:
            raise InputError(
                "This view trains the arm again in one process, so the arm can have neither DDP "
                "nor changes part-way. Choose another view."
            )
        self._recorder = NullRecorder()
        self.setup = assemble(experiment, self._recorder, ignore_progress, Ranks())
        self.state = self.setup.train_state
        self.phase = self.state.phases[0]
        self.parameters = self.state.parameters(self.phase)
        self.batches: Sequence[MicroBatch] = ()
        """The micro-batches of the latest step."""
        self.rate = experiment.train.lr
        """The learning rate of the latest step."""
        self.has_diverged = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.setup.close()

    def steps(self, last: int | None = None) -> Iterator[int]:
        """Yields each step's number once it is taken. It ends early if the loss is not finite."""
        setup = self.setup
        last = min(last or setup.total_steps, setup.total_steps)
        position = Position()
        with closing(steps_from(position, setup, self._recorder)) as upcoming:
            while position.step < last and not self.state.finished_early:
                position.consumed, self.batches = next(upcoming)
                if self.batches:
                    position.step += 1
                    self._train(position.step)
                    if self.has_diverged:
                        return
                    yield position.step
                if position.consumed == len(setup.dataset.train):
                    position.epoch += 1
                    position.consumed = 0
                    if position.step < last:
                        self._validate_for_tricks(position)

    def final_scores(self) -> dict[str, float]:
        """Trains to the end, and returns the validation scores. A run that diverges has none."""
        for _ in self.steps():
            pass
        if self.has_diverged:
            return {}
        return self._scores(is_final=True)

    def weights(self) -> Tensor:
        """A copy of all the weights, as one vector."""
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])

    @torch.no_grad()
    def set_weights(self, weights: Tensor) -> None:
        sizes = [parameter.numel() for parameter in self.parameters]
        for parameter, values in zip(self.parameters, weights.split(sizes), strict=True):
            parameter.copy_(values.view(parameter.shape))

    def gradient(self) -> Tensor:
        """A copy of all the gradients, in the order of `weights`."""
        parts = [
            torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for parameter in self.parameters
        ]
        return torch.cat([part.flatten() for part in parts])

    @torch.no_grad()
    def loss_on(self, batches: Sequence[MicroBatch]) -> float:
        """The mean training loss under the present weights. The training is not disturbed."""
        models = {name: without_side_effects(model) for name, model in self.state.models.items()}
        with leaving_no_trace(self.state.models.values(), self.state.device):
            losses = [self.phase.loss(models, batch.data) for batch in batches]
        weight = sum(float(loss.weight) for loss in losses)
        return sum(float(loss.sum) for loss in losses) / (weight or 1)

    def _train(self, step: int) -> None:
        for trick in self.setup.tricks:
            trick.before_step(step, self.batches)
        self.rate = float(max(group["lr"] for group in self.state.groups()))
        samples = sum(batch.size for batch in self.batches)
        result = train_step(self.state, self.batches, samples, step)
        for trick in self.setup.tricks:
            trick.after_step(step)
        self.state.timer.forget()
        self.has_diverged = not all(tally.sum.isfinite() for tally in result.tallies.values())

    def _validate_for_tricks(self, position: Position) -> None:
        """Some tricks steer the run by its scores, as early stopping does."""
        experiment = self.setup.experiment
        if not experiment.tricks or not experiment.train.validates_after(position.epoch):
            return
        if scores := self._scores(is_final=False):
            for trick in self.setup.tricks:
                trick.after_validation(position.step, scores)

    def _scores(self, is_final: bool) -> dict[str, float]:
        samples = self.setup.dataset.validated
        if len(samples) == 0:
            return {}
        return evaluate(self.setup, self.state.validated_models, samples, is_final).scores()


def evenly_spaced(vector: Tensor, count: int) -> Tensor:
    """At most `count` of the vector's entries, from all along it."""
    count = min(count, len(vector))
    return vector[torch.arange(count, device=vector.device) * len(vector) // count]
