"""What a trick is, and the rig that it acts on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

import torch
from torch import nn

from workbench_core.catalog.options import Options
from workbench_core.data.batch import MicroBatch
from workbench_core.experiment.records import Fact, Rows
from workbench_core.tasks.base import Phase

Place = Literal["model", "optimizer", "setup", "batch", "forward", "backward", "step", "after_step"]
"""The places in a plain training script where a trick's lines go."""


class Outlet(Protocol):
    """Where records go."""

    def emit(self, record: Rows | Fact) -> None: ...

    def warn(self, text: str) -> None: ...

    def announce(self, activity: str) -> None:
        """Tell viewers at once what the run is busy with, such as `compiling`."""


@dataclass
class Rig:
    """The parts that the step uses. Tricks swap them before training starts."""

    device: torch.device
    models: dict[str, nn.Module]
    """The plain models: what is saved, validated and probed."""
    phases: tuple[Phase, ...]
    forward: dict[str, Callable[..., Any]] = field(init=False)
    """What the step calls in place of each model."""
    scaler: torch.GradScaler = field(init=False)
    autocast: Callable[[], AbstractContextManager[Any]] = nullcontext
    layout: torch.memory_format = torch.contiguous_format
    micro_batches: int = 1
    optimizer_arguments: dict[str, Any] = field(default_factory=dict)
    optimizers: dict[str, torch.optim.Optimizer] = field(default_factory=dict)
    """By phase name."""

    def __post_init__(self) -> None:
        self.forward = dict(self.models)
        self.scaler = torch.GradScaler(self.device.type, enabled=False)


Opts = TypeVar("Opts", bound=Options)


class Trick(Generic[Opts]):
    """Override what the trick needs. The engine calls these in the order they are listed."""

    def __init__(self, options: Opts, device: torch.device) -> None:
        self.options = options
        self.device = device
        self.rig: Rig
        self.outlet: Outlet
        self.effective = False
        """Set only once the trick has been seen to take effect."""
        self.evidence: dict[str, Any] = {}
        """Plain JSON values. A `reason` says why a trick had no effect."""

    def obstacle(self) -> str | None:
        """Why the trick cannot run here. The run then goes on without it, and says so."""
        return None

    def caution(self) -> str | None:
        """Why it will run here but disappoint."""
        return None

    def choices(self) -> dict[str, Any]:
        """What each `auto` option came to. The run records it, and a resumed run reuses it."""
        return {}

    def code(self) -> dict[Place, str]:
        """The plain PyTorch that does the same."""
        return {}

    def apply(self) -> None:
        """Change the rig. The optimizers do not exist yet."""

    def start(self, total_steps: int) -> None:
        """The optimizers exist, and the run's length is known."""

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        """`step` counts from 1."""

    def after_step(self, step: int) -> None:
        """The weights have been updated."""

    def gather_evidence(self) -> None:
        """Called about once a second: the place for anything that waits for the device."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors and JSON values that a resumed run needs."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes what `state_dict` gave."""
