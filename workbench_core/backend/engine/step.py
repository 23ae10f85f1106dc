"""The training step, the same for every task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally, add_tallies
from workbench_core.backend.training.state import Rig


@dataclass(frozen=True)
class StepResult:
    tallies: dict[str, Tally]
    outputs: Any
    """Of the last phase, for the last micro-batch."""


def train_step(rig: Rig, batches: Sequence[MicroBatch], samples: int, step: int = 1) -> StepResult:
    """`batches` are this rank's, and `samples` counts those of all ranks."""
    results: dict[str, Tally] = {}
    per_rank = samples / rig.ranks.count  # DDP takes the mean over the ranks.
    for phase in (phase for phase in rig.phases if (step - 1) % phase.every == 0):
        optimizer = rig.optimizers[phase.name]
        rig.zero_grad(optimizer)
        tallies: dict[str, Tally] = {}
        for batch in batches:
            with rig.exchange(phase, batch is batches[-1]):
                with rig.autocast():
                    loss = phase.loss(rig.forward, batch.data)
                loss = loss if batch.size else loss.voided()
                rig.timer.mark("forward")
                rig.scaler.scale(loss.sum / per_rank).backward()
                rig.timer.mark("backward")
            add_tallies(tallies, phase.tallies(loss))
        results |= rig.ranks.add_up(tallies)
        _reweigh(rig, phase, samples, results[phase.name].weight)
        if rig.before_update:
            rig.scaler.unscale_(optimizer)
        for hook in rig.before_update:
            hook(phase, results[phase.name])
        rig.scaler.step(optimizer)
        rig.timer.mark("update")
    rig.scaler.update()
    return StepResult(results, loss.outputs)


def _reweigh(rig: Rig, phase: Phase, samples: int, weight: Tensor | int) -> None:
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
    for gradient in rig.gradients(phase):
        gradient.mul_(factor)
