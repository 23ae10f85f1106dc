"""The parts that the training step uses. Tricks swap them before training starts."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.probes.timing import StepTimer
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.catalog.optimizers import OptimizerArguments

Context = AbstractContextManager[Any]


def _fill_with_zeros(optimizer: Optimizer) -> None:
    optimizer.zero_grad(set_to_none=False)


def _one_pass() -> Iterable[None]:
    return (None,)


def _no_gradient_sync(phase: Phase, last: bool) -> Context:
    return nullcontext()


def _as_trained(batch: Batch, outputs: Any) -> tuple[Batch, Any]:
    return batch, outputs


def _as_it_is(model: nn.Module, is_final: bool) -> nn.Module:
    return model


@dataclass
class ValidationSetup:
    """What tricks change about how held-out samples are scored."""

    for_scoring: Callable[[nn.Module, bool], nn.Module] = _as_it_is
    """What is scored in a model's place, given whether these are the run's final scores."""
    updates: list[Callable[[], None]] = field(default_factory=list)
    """Hooks that bring the validated models up to date, before those are scored or saved."""
    size: tuple[int, int] | None = None
    """The height and width of held-out images, if they differ from those of training."""
    on_batch: list[Callable[[Batch], None]] = field(default_factory=list)
    """Hooks that look at each batch before it is scored."""


@dataclass
class TrainState:
    """Everything that `train_step` works with. The defaults give a plain PyTorch loop."""

    device: torch.device
    models: dict[str, nn.Module]
    """The models as they were built, without any wrapper. These are what is saved and probed."""
    phases: tuple[Phase, ...]
    ranks: Ranks = field(default_factory=Ranks)
    head: str = ""
    """The code that picks the prediction from a model's outputs: `[0]` if it has several."""

    # The step.
    forward: dict[str, Callable[..., Any]] = field(init=False)
    """What the step calls in place of each model."""
    eager: dict[str, nn.Module] = field(init=False)
    """What `forward` holds before `torch.compile` and DDP wrap it."""
    scaler: torch.GradScaler = field(init=False)
    timer: StepTimer = field(init=False)
    autocast: Callable[[], Context] = nullcontext
    gradient_sync: Callable[[Phase, bool], Context] = _no_gradient_sync
    """Wraps each micro-batch, so that DDP can sync gradients only if it is the step's last."""
    zero_grad: Callable[[Optimizer], None] = _fill_with_zeros
    passes: Callable[[], Iterable[None]] = _one_pass
    """Yields once for each time that a step computes its gradients. It may act in between."""
    on_outputs: list[Callable[[MicroBatch, Any], None]] = field(default_factory=list)
    """Hooks that get each micro-batch of a step, with the model's detached outputs for it."""
    before_update: list[Callable[[Phase, Tally], None]] = field(default_factory=list)
    """Hooks that get the phase and its loss, once its gradients are complete and unscaled."""
    revision: int = 0
    """Goes up when other weights become trainable. Compiled and DDP wrappers are then rebuilt."""

    # The data.
    layout: torch.memory_format = torch.contiguous_format
    micro_batches: int = 1
    one_batch: bool = False
    """Whether every step trains on the run's first samples, without augmentation."""
    rounds_per_epoch: int = 1
    """An epoch is cut into this many rounds, which are ordered and augmented as epochs are."""
    sample_order: Callable[[int], np.ndarray] = field(init=False)
    """A round's order, of as many draws as the split has samples. It uses its own part of them."""
    for_preview: Callable[[Batch, Any], tuple[Batch, Any]] = _as_trained
    """Turns a step's batch and outputs into what the task draws, whose size must never change."""
    stage_shares: tuple[float, ...] = (1.0,)
    """Each stage's share of the run's steps, if stages differ in cost. The last costs the most."""
    timed_stage: int | None = None
    """The stage that a trial asks for, whatever the number of its step."""
    sample_batches: Callable[[int], Generator[MicroBatch, None, None]] = field(init=False)
    """Yields up to that many training batches outside the run's order, alike on every rank."""
    load_batches: Callable[[Sequence[np.ndarray]], Generator[MicroBatch, None, None]] = field(
        init=False
    )
    """Yields a batch for each array of sample indices, without augmentation."""
    seeds: dict[str, int] = field(default_factory=dict)
    """Seeds for `python`, `numpy` or `torch` that replace the experiment's seed."""

    # The optimizers.
    optimizer_arguments: OptimizerArguments = field(default_factory=dict)
    """Constructor arguments that tricks add, such as `fused`."""
    group_settings: dict[nn.Parameter, dict[str, float]] = field(default_factory=dict)
    """The parameters that have an `lr` or a `weight_decay` of their own."""
    evaluation_weights: Callable[[], Context] = nullcontext
    """While it is open, `models` hold the weights that a schedule-free optimizer has averaged."""
    optimizers: dict[str, Optimizer] = field(default_factory=dict)
    """One optimizer for each phase, by the phase's name."""

    # Validation and the result.
    no_grad: Callable[[], Context] = torch.no_grad
    validated_models: dict[str, nn.Module] = field(init=False)
    """The models that validation scores. A trick may put in others, such as averaged ones."""
    validation: ValidationSetup = field(default_factory=ValidationSetup)
    kept_models: dict[str, nn.Module] | None = None
    """The models that the run ends with, if a trick keeps others than the validated ones."""
    finished_early: bool = False
    """A trick sets this to end the run."""

    def __post_init__(self) -> None:
        self.forward = dict(self.models)
        self.eager = self.models
        self.validated_models = self.models
        self.scaler = torch.GradScaler(self.device.type, enabled=False)
        self.timer = StepTimer(self.device)

    @property
    def final_models(self) -> dict[str, nn.Module]:
        """The models whose weights the run file offers as its result."""
        return self.kept_models or self.validated_models

    def update_validated_models(self) -> None:
        """Every rank calls this. The hooks do nothing unless a step has been taken since."""
        for hook in self.validation.updates:
            hook()

    def ends_with_validated_weights(self) -> bool:
        """Whether `final_models` hold the very weights that `validated_models` hold now."""
        for name, kept in (self.kept_models or {}).items():
            validated = self.validated_models[name]
            ours = [*kept.parameters(), *kept.buffers()]
            theirs = [*validated.parameters(), *validated.buffers()]
            if not all(map(torch.equal, ours, theirs)):
                return False
        return True

    def loss_scale(self) -> torch.Tensor:
        """The scaler's scale as a tensor, because its `get_scale()` would wait for the GPU."""
        return self.scaler.scale(torch.ones((), device=self.device))

    def groups(self) -> list[dict[str, Any]]:
        """The parameter groups of all the optimizers."""
        return [group for each in self.optimizers.values() for group in each.param_groups]

    def parameters(self, phase: Phase | None = None) -> list[nn.Parameter]:
        """The parameters that a phase trains, or those of all the models."""
        names = self.models if phase is None else phase.trains
        return [parameter for name in names for parameter in self.models[name].parameters()]

    def gradients(self, phase: Phase | None = None) -> list[torch.Tensor]:
        return [each.grad for each in self.parameters(phase) if each.grad is not None]
