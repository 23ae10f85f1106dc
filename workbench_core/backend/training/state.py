"""The parts that the training step uses. Tricks swap them before training starts."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.timing import StepTimer
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.training.ranks import Ranks

Context = AbstractContextManager[Any]


def _fill_with_zeros(optimizer: Optimizer) -> None:
    optimizer.zero_grad(set_to_none=False)


def _anywhere(phase: Phase, last: bool) -> Context:
    return nullcontext()


@dataclass
class TrainState:
    device: torch.device
    models: dict[str, nn.Module]
    """The plain models: what is trained and probed."""
    phases: tuple[Phase, ...]
    ranks: Ranks = field(default_factory=Ranks)
    head: str = ""
    """In code, what picks the prediction from a model's output: `[0]` where there are several."""

    # The step.
    forward: dict[str, Callable[..., Any]] = field(init=False)
    """What the step calls in place of each model."""
    eager: dict[str, nn.Module] = field(init=False)
    """The same, short of compiling and of DDP."""
    scaler: torch.GradScaler = field(init=False)
    timer: StepTimer = field(init=False)
    autocast: Callable[[], Context] = nullcontext
    exchange: Callable[[Phase, bool], Context] = _anywhere
    """Around each micro-batch; the flag marks a step's last."""
    zero_grad: Callable[[Optimizer], None] = _fill_with_zeros
    before_update: list[Callable[[Phase, Tally], None]] = field(default_factory=list)
    revision: int = 0
    """Goes up when other weights become trainable, which wrappers must then follow."""

    # The data.
    layout: torch.memory_format = torch.contiguous_format
    micro_batches: int = 1
    one_batch: bool = False
    """Every step takes the run's first samples, without augmentation."""
    draw: Callable[[int], Generator[MicroBatch, None, None]] = field(init=False)
    """Up to that many training batches for a trial, the same on every rank."""
    seeds: dict[str, int] = field(default_factory=dict)
    """For `python`, `numpy` and `torch`, where not the experiment's."""

    # The optimizers.
    optimizer_arguments: dict[str, Any] = field(default_factory=dict)
    group_settings: dict[nn.Parameter, dict[str, float]] = field(default_factory=dict)
    """A parameter's own `lr` and `weight_decay`."""
    optimizers: dict[str, Optimizer] = field(default_factory=dict)
    """By phase name."""

    # Validation and the result.
    no_grad: Callable[[], Context] = torch.no_grad
    scored: dict[str, nn.Module] = field(init=False)
    """The models that are validated."""
    kept: dict[str, nn.Module] | None = None
    """The models that the run hands over, where not those."""
    finished_early: bool = False

    def __post_init__(self) -> None:
        self.forward, self.eager, self.scored = dict(self.models), self.models, self.models
        self.scaler = torch.GradScaler(self.device.type, enabled=False)
        self.timer = StepTimer(self.device)

    @property
    def result(self) -> dict[str, nn.Module]:
        return self.kept or self.scored

    def groups(self) -> list[dict[str, Any]]:
        return [group for o in self.optimizers.values() for group in o.param_groups]

    def parameters(self, phase: Phase | None = None) -> list[nn.Parameter]:
        names = self.models if phase is None else phase.trains
        return [parameter for name in names for parameter in self.models[name].parameters()]

    def gradients(self, phase: Phase | None = None) -> list[torch.Tensor]:
        return [p.grad for p in self.parameters(phase) if p.grad is not None]
