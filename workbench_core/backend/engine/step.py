"""The training step, the same for every task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally, add_tallies
from workbench_core.backend.training.state import TrainState


@dataclass(frozen=True)
class StepResult:
    """What one training step measured."""

    tallies: dict[str, Tally]
    """The losses and training metrics by name, summed over all micro-batches and ranks."""
    outputs: Any
    """The model's outputs for the last micro-batch of the last phase."""


def train_step(
    state: TrainState, batches: Sequence[MicroBatch], samples: int, step: int = 1
) -> StepResult:
    """Take one optimizer step. `batches` are this rank's; `samples` counts those of all ranks."""
    results: dict[str, Tally] = {}
    for phase in state.phases:  # Most tasks have one phase. A GAN has two.
        if (step - 1) % phase.every != 0:
            continue
        optimizer = state.optimizers[phase.name]
        # The last pass leaves the gradients, and the first is reported. Most steps have only one.
        passes = [_forward_and_backward(state, phase, batches, samples) for _ in state.passes()]
        results |= passes[0].tallies
        if state.before_update:
            state.scaler.unscale_(optimizer)
        for hook in state.before_update:
            hook(phase, results[phase.name])
        state.scaler.step(optimizer)  # Without fp16, this just calls optimizer.step().
        state.timer.mark("update")
    state.scaler.update()
    return StepResult(results, passes[0].outputs)


def _forward_and_backward(
    state: TrainState, phase: Phase, batches: Sequence[MicroBatch], samples: int
) -> StepResult:
    """Replace the phase's gradients by those of its mean loss over the whole step."""
    samples_per_rank = samples / state.ranks.count  # DDP averages gradients over the ranks.
    state.zero_grad(state.optimizers[phase.name])
    tallies: dict[str, Tally] = {}
    for batch in batches:
        with state.gradient_sync(phase, batch is batches[-1]):
            with state.autocast():
                loss = phase.loss(state.forward, batch.data)
            if batch.size == 0:  # It holds filler samples, which must not count.
                loss = loss.voided()
            state.timer.mark("forward")
            state.scaler.scale(loss.sum / samples_per_rank).backward()
            state.timer.mark("backward")
        for hook in state.on_outputs:
            hook(batch, loss.outputs)
        add_tallies(tallies, phase.tallies(loss))
    tallies = state.ranks.all_reduce_tallies(tallies)
    _rescale_gradients(state, phase, samples, tallies[phase.name].weight)
    return StepResult(tallies, loss.outputs)


def _rescale_gradients(state: TrainState, phase: Phase, samples: int, weight: Tensor | int) -> None:
    """Turn gradients that were divided by `samples` into gradients divided by the loss's `weight`.

    The two differ with class weights or padded tokens, and the weight is known only after the last
    micro-batch. Dividing by the sample count in the meantime keeps fp16 gradients in range.
    """
    if isinstance(weight, int) and weight == samples:
        return
    gradients = state.gradients(phase)
    if not gradients:
        return
    if isinstance(weight, Tensor):
        # Divide tensor by tensor: number / tensor uses a reciprocal, so n / n might not be 1.
        factor = weight.new_full((), samples) / weight.masked_fill(weight == 0, 1)
        # A GPU multiplies all the gradients at once only if the factor has their type.
        dtype = torch.promote_types(gradients[0].dtype, torch.float32)
        torch._foreach_mul_(gradients, factor.to(dtype))
    else:
        torch._foreach_mul_(gradients, samples / (weight or 1))
