"""The training step, the same for every task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally, add_tallies
from workbench_core.backend.training.state import TrainState


@dataclass(frozen=True)
class StepResult:
    tallies: dict[str, Tally]
    outputs: Any
    """Of the last phase, for the last micro-batch."""


def train_step(
    train_state: TrainState, batches: Sequence[MicroBatch], samples: int, step: int = 1
) -> StepResult:
    """`batches` are this rank's, and `samples` counts those of all ranks."""
    results: dict[str, Tally] = {}
    per_rank = samples / train_state.ranks.count  # DDP takes the mean over the ranks.
    for phase in (phase for phase in train_state.phases if (step - 1) % phase.every == 0):
        optimizer = train_state.optimizers[phase.name]
        train_state.zero_grad(optimizer)
        tallies: dict[str, Tally] = {}
        for batch in batches:
            with train_state.exchange(phase, batch is batches[-1]):
                with train_state.autocast():
                    loss = phase.loss(train_state.forward, batch.data)
                loss = loss if batch.size else loss.voided()
                train_state.timer.mark("forward")
                train_state.scaler.scale(loss.sum / per_rank).backward()
                train_state.timer.mark("backward")
            add_tallies(tallies, phase.tallies(loss))
        results |= train_state.ranks.add_up(tallies)
        _reweigh(train_state, phase, samples, results[phase.name].weight)
        if train_state.before_update:
            train_state.scaler.unscale_(optimizer)
        for hook in train_state.before_update:
            hook(phase, results[phase.name])
        train_state.scaler.step(optimizer)
        train_state.timer.mark("update")
    train_state.scaler.update()
    return StepResult(results, loss.outputs)


def _reweigh(train_state: TrainState, phase: Phase, samples: int, weight: Tensor | int) -> None:
    """Make the gradient the mean by the loss's own weight, which is known only now.

    The sample count stood in for it, to keep fp16 gradients in range. Mostly they are equal.
    """
    if isinstance(weight, Tensor):
        # Both as tensors: number / tensor goes by a reciprocal, and n / n might not be 1.
        factor: Tensor | float = weight.new_full((), samples) / weight.masked_fill(weight == 0, 1)
    elif weight != samples:
        factor = samples / (weight or 1)
    else:
        return
    for gradient in train_state.gradients(phase):
        gradient.mul_(factor)
