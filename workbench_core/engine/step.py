"""The training step, the same for every task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from workbench_core.data.batch import MicroBatch
from workbench_core.probes.timing import StepTimer
from workbench_core.tasks.base import Tally, add_tallies
from workbench_core.tricks.base import Rig


@dataclass(frozen=True)
class StepResult:
    tallies: dict[str, Tally]
    outputs: Any
    """Of the last phase, for the last micro-batch."""


def train_step(rig: Rig, batches: Sequence[MicroBatch], timer: StepTimer) -> StepResult:
    tallies: dict[str, Tally] = {}
    samples = sum(batch.size for batch in batches)
    for phase in rig.phases:
        optimizer = rig.optimizers[phase.name]
        optimizer.zero_grad()
        for batch in batches:
            with rig.autocast():
                loss = phase.loss(rig.forward, batch.data)
            timer.mark("forward")
            rig.scaler.scale(loss.sum / samples).backward()
            timer.mark("backward")
            add_tallies(tallies, phase.tallies(loss))
        _reweigh(optimizer, samples, tallies[phase.name].weight)
        rig.scaler.step(optimizer)
        timer.mark("update")
    rig.scaler.update()
    return StepResult(tallies, loss.outputs)


def _reweigh(optimizer: Optimizer, samples: int, weight: Tensor | int) -> None:
    """Make the gradient the mean by the loss's own weight, which is known only now.

    The sample count stood in for it, to keep fp16 gradients in range. Mostly they are equal.
    """
    if isinstance(weight, Tensor):
        factor: Tensor | float = samples / weight.masked_fill(weight == 0, 1)
    elif weight != samples:
        factor = samples / (weight or 1)
    else:
        return
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None:
                parameter.grad.mul_(factor)
