"""What a trick is."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally, Task
from workbench_core.backend.training.state import TrainState
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.catalog.tricks import TrickEntry
from workbench_core.spec.experiment.records import Fact, Rows

Code = dict[Place, str]


class RecordSink(Protocol):
    """Where records go."""

    path: Path
    listeners: list[Callable[[Rows], None]]

    def emit(self, record: Rows | Fact) -> None: ...

    def warn(self, text: str) -> None: ...

    def announce(self, activity: str) -> None:
        """Tell viewers at once what the run is busy with, such as `compiling`."""


Opts = TypeVar("Opts", bound=Options)


class Trick(Generic[Opts]):
    """Override what the trick needs. The engine calls these in the order they are listed.

    Up to `code`, they may look at the models but change nothing, and leave the device alone:
    the window asks them before there is a run. Every rank makes every call.
    """

    def __init__(
        self, entry: TrickEntry, options: Opts, train_state: TrainState, task: Task
    ) -> None:
        self.entry, self.options, self.train_state, self.task = entry, options, train_state, task
        self.key = f"tricks.{entry.name}"
        self.sink: RecordSink
        self.effective = False
        """Set only once the trick has been seen to take effect."""
        self.evidence: dict[str, Any] = {}
        """Plain JSON values. A `reason` says why a trick had no effect."""

    @property
    def device(self) -> torch.device:
        return self.train_state.device

    def unsupported_reason(self) -> str | None:
        """Why the trick cannot run here. The run then goes on without it, and says so.

        Raise `InputError` for an option that does not fit the model or the data.
        """
        return None

    def warning(self) -> str | None:
        """Why it will run here but disappoint."""
        return None

    def layers_chosen(self) -> list[str] | dict[str, float]:
        """What an option that names layers comes to, for the graph to mark them."""
        return []

    def shape_model(self) -> None:
        """Add or replace layers, for a caller that inspects the tricks without applying them.

        `apply` does this too. The tricks that follow choose among the layers that it leaves.
        """

    def code(self) -> Code:
        """The plain PyTorch that does the same, for its places in a training script."""
        return {}

    def apply(self) -> None:
        """Change the rig. The optimizers do not exist yet."""

    def start(self, total_steps: int) -> None:
        """The optimizers and the loader exist, and the run's length is known."""

    def choices(self) -> dict[str, Any]:
        """What each `auto` option came to. The run records it, and a resumed run reuses it."""
        return {}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        """`step` counts from 1."""

    def before_update(self, phase: Phase, loss: Tally) -> None:
        """The gradients are whole: added up over micro-batches and ranks, and unscaled."""

    def after_step(self, step: int) -> None:
        """The weights have been updated."""

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        """`scores` are by name, such as `loss`, and equal on all ranks."""

    def finish(self) -> None:
        """The run has taken its last step."""

    def gather_evidence(self) -> None:
        """Called about once a second: the place for anything that waits for the device."""

    def bytes_held_later(self) -> int:
        """The memory that it will hold later in the run, which a trial's few steps do not show."""
        return 0

    def state_dict(self) -> dict[str, Any]:
        """Tensors and JSON values that a resumed run needs."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes what `state_dict` gave."""

    def close(self) -> None:
        """Undo what `apply` did to the process, however the run ended."""

    def loss_code(self, model: str) -> str:
        """The task's mean loss of the model of that name, as one expression."""
        return self.task.script_parts().loss_of(model, self.train_state.head)

    def prove(self, worked: object, otherwise: str = "", /, **evidence: Any) -> None:
        """State what was seen. `otherwise` is the reason, should it not have `worked`."""
        self.effective = bool(worked)
        self.evidence = evidence | ({"reason": otherwise} if otherwise and not worked else {})

    def count(self, name: str, more: int = 1) -> int:
        """A figure of the evidence so far, plus `more`."""
        return int(self.evidence.get(name, 0)) + more

    def report(self, caption: str, **content: Any) -> None:
        """Show something in the Reports panel. docs/run-file.md lists the kinds of content."""
        value = {"title": self.entry.title, "caption": caption, **content}
        self.sink.emit(Fact(f"report_{self.entry.name}", value))


def source_of(*definitions: Any) -> str:
    """For `helpers`: a script gets the very functions that the trick itself calls."""
    return "\n\n".join(map(inspect.getsource, definitions)).rstrip()


def needs_cuda(device: torch.device, what: str) -> str | None:
    if device.type == "cuda":
        return None
    return f"{what} needs an NVIDIA GPU, and this run is on the {device.type.upper()}."
