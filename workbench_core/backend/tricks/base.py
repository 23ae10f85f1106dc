"""The base class of all tricks, with the hooks through which the engine calls them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, Unpack, cast

import torch
from pydantic import JsonValue
from torch import nn
from typing_extensions import TypeVar  # Before Python 3.13, only this one takes a default.

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally, Task
from workbench_core.backend.training.state import TrainState
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_results import Evidence, ReportContent, TrickReport
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Fact, Rows

Code = dict[Place, Snippet]
"""A trick's plain PyTorch, by the place in a training script where each piece goes."""


@dataclass(frozen=True)
class ShortCode:
    """A trick as someone would write it by hand, for the short script.

    There, `SEED`, `LR` and `BATCH_SIZE` become the script's arguments, and there is no `data`.
    """

    code: Code
    """It is empty if the script leaves the trick out."""
    objects: tuple[str, ...] = ()
    """The variables whose `state_dict()` belongs in the script's checkpoint."""
    values: tuple[str, ...] = ()
    """The variables that belong in the checkpoint as they are."""
    note: str = ""
    """A sentence on how the lines differ from the run, or on why there are none."""


class RecordSink(Protocol):
    """Receives what a run records, and passes it on to the run file and to viewers."""

    path: Path
    listeners: list[Callable[[Rows], None]]

    def emit(self, record: Rows | Fact) -> None: ...

    def warn(self, text: str) -> None: ...

    def announce(self, activity: str) -> None:
        """Tell viewers at once what the run is busy with, such as `compiling`."""


OptionsT = TypeVar("OptionsT", bound=Options)
StateT = TypeVar("StateT", default=dict[str, Any])
"""What a trick saves in a checkpoint. A trick that saves anything names a TypedDict here."""


class Trick(Generic[OptionsT, StateT]):
    """One change to training that can be switched on. A subclass overrides the hooks it needs.

    The engine calls the hooks in the order that they are listed, and on every rank.
    """

    sink: RecordSink
    """The engine sets this just before `apply`."""

    def __init__(
        self, entry: TrickEntry, options: OptionsT, train_state: TrainState, task: Task
    ) -> None:
        self.entry = entry
        self.options = options
        self.train_state = train_state
        self.task = task
        self.key = entry.key
        self.effective = False
        """Set only once the trick has been seen to take effect."""
        self.evidence: Evidence = {}

    @property
    def device(self) -> torch.device:
        return self.train_state.device

    @property
    def experiment(self) -> Experiment:
        return self.task.experiment

    @property
    def is_on(self) -> bool:
        """Whether the experiment asks for it. The window also inspects tricks that are off."""
        return self.entry.is_among(self.experiment.tricks)

    # Inspection. The window calls these before there is a run. Apart from `shape_model`, they
    # must not change the models, and none may assume that the models are on `device`.

    @staticmethod
    def suits(device: torch.device) -> bool:
        """For a trick with the trait `FOLLOWS_HARDWARE`: whether "auto" switches it on there."""
        raise NotImplementedError

    @staticmethod
    def change_layers(model: torch.nn.Module, options: Any) -> None:
        """For a trick with the trait `CHANGES_LAYERS`: make its change to a rebuilt model."""
        raise NotImplementedError

    def shape_model(self) -> None:
        """Add or replace layers, for a caller that inspects the tricks without applying them.

        `apply` does this too. The tricks that follow choose among the layers that it leaves.
        """

    def unsupported_reason(self) -> str | None:
        """Why the trick cannot run here. The run then goes on without it, and says so.

        Raise `InputError` for an option that does not fit the model or the data.
        """
        return None

    def warning(self) -> str | None:
        """Why the trick, although it runs here, will do less than the user expects."""
        return None

    def layers_chosen(self) -> list[str] | dict[str, float]:
        """The layers that the options select, which the model editor marks."""
        return []

    def code(self) -> Code:
        """The plain PyTorch that does the same, for the trick's card and for exported scripts."""
        return {}

    def short_code(self) -> ShortCode:
        """Override this if `code` has state to resume from, or is more exact than it is plain."""
        return ShortCode(self.code())

    def for_predicting(self, model: nn.Module) -> nn.Module:
        """For a trick with the trait `CHANGES_PREDICTIONS`: what stands in for a trained model.

        The task has no data then, so `unsupported_reason` must not need any.
        """
        return model

    def script_note(self) -> str:
        """What an exported script needs beside it for this trick, in a sentence."""
        return ""

    # Training.

    def apply(self) -> None:
        """Change the models, the task or the `train_state`. The optimizers do not exist yet."""

    def start(self, total_steps: int) -> None:
        """Called once the optimizers and the loader exist, and the run's length is known."""

    def choices(self) -> dict[str, JsonValue]:
        """The value chosen for each `auto` option. A resumed run reuses these."""
        return {}

    def before_round(self, number: int) -> None:
        """Called before a round's order is drawn, and again if a run resumes within the round.

        A round is an epoch, unless a trick has set `TrainState.rounds_per_epoch`.
        """

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        """Called with this rank's micro-batches of a step. Steps count from 1."""

    def before_update(self, phase: Phase, loss: Tally) -> None:
        """Called once the gradients are added up over micro-batches and ranks, and unscaled."""

    def after_step(self, step: int) -> None:
        """Called once the weights have been updated."""

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        """Called with the validation scores, such as `loss`. They are equal on all ranks."""

    def finish(self) -> None:
        """Called after the run's last step."""

    def gather_evidence(self) -> None:
        """Called about once a second. Anything that waits for the device belongs here."""

    def bytes_held_later(self) -> int:
        """The memory that it will hold later in the run, which a trial's few steps do not show."""
        return 0

    def state_dict(self) -> StateT:
        """The tensors and JSON values that a resumed run needs."""
        return cast(StateT, {})

    def load_state_dict(self, state: StateT) -> None:
        """Restore what `state_dict` returned."""

    def close(self) -> None:
        """Undo what `apply` did to the process, however the run ended."""

    # Tools for subclasses.

    def model_loss_code(self, model: str) -> Snippet:
        """An expression for the task's mean loss of the script's model of that name."""
        return self.task.script_parts().model_loss(model, self.train_state.head)

    def is_due(self, step: int, every: int) -> bool:
        """Whether a periodic probe runs now: until it has evidence, and then every so often."""
        return not self.evidence or step % every == 0

    def prove(self, worked: bool, reason_if_not: str = "", /, **evidence: JsonValue) -> None:
        """Record whether the trick took effect, and replace its evidence."""
        self.effective = worked
        self.evidence = evidence
        if reason_if_not and not worked:
            self.evidence["reason"] = reason_if_not

    def number_so_far(self, name: str, default: float = 0) -> float:
        """A number in the evidence. Checkpoints keep the evidence, so it survives a resume."""
        value = self.evidence.get(name)
        return value if isinstance(value, int | float) else default

    def count_so_far(self, name: str) -> int:
        """A counter in the evidence, which starts at 0."""
        return int(self.number_so_far(name))

    def report(self, caption: str, **content: Unpack[ReportContent]) -> None:
        """Show an entry in the Reports panel, in place of this trick's earlier one."""
        report: TrickReport = {"title": self.entry.title, "caption": caption, **content}
        self.sink.emit(Fact(f"report_{self.entry.name}", report))


def needs_cuda(device: torch.device, feature: str) -> str | None:
    """The reason why a feature of NVIDIA GPUs is unsupported, or None on such a GPU."""
    if device.type == "cuda":
        return None
    return f"{feature} needs an NVIDIA GPU, and this run is on the {device.type.upper()}."
