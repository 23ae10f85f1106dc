"""What the engine asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.tasks.schema import Schema
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.options import idle_options
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

Models = Mapping[str, Callable[..., Any]]
Tables = dict[str, dict[str, np.ndarray]]
"""Columns, by the name of their table below `/images`."""


class Tally(NamedTuple):
    """A mean, kept undivided so that batches and ranks of any size add up exactly."""

    sum: Tensor
    weight: Tensor | int

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.sum + other.sum, self.weight + other.weight)


def add_tallies(totals: dict[str, Tally], tallies: Mapping[str, Tally]) -> None:
    for name, tally in tallies.items():
        totals[name] = totals[name].plus(tally) if name in totals else tally


@dataclass(frozen=True)
class Loss:
    sum: Tensor
    weight: Tensor | int
    metrics: dict[str, Tally] = field(default_factory=dict)
    outputs: Any = None
    """Detached, for `Task.preview`."""

    def voided(self) -> "Loss":
        """One that counts for nothing, but still has a backward pass for other ranks to meet."""
        metrics = {name: Tally(tally.sum * 0, 0) for name, tally in self.metrics.items()}
        return Loss(self.sum * 0, 0, metrics, self.outputs)


@dataclass
class Objective:
    """How tricks have changed the task's loss. Validation keeps the plain one, to be comparable."""

    class_weights: Tensor | None = None
    smoothing: float = 0.0
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    """The user's own, with a value for each sample."""
    metrics: dict[str, Callable[[Tensor, Tensor], Tensor]] = field(default_factory=dict)

    def cross_entropy(self, logits: Tensor, goal: Tensor, ignored: int = IGNORED) -> Tensor:
        """Summed."""
        return functional.cross_entropy(
            logits,
            goal,
            self.class_weights,
            ignore_index=ignored,
            reduction="sum",
            label_smoothing=self.smoothing,
        )

    def own_metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tally]:
        return {n: Tally(m(outputs, targets).sum(), len(targets)) for n, m in self.metrics.items()}


@dataclass(frozen=True)
class Phase:
    """One loss and one optimizer. Classification has one phase; a GAN has two."""

    name: str
    """The loss is recorded as `train/NAME`."""
    trains: tuple[str, ...]
    """The models whose weights this phase's optimizer moves."""
    loss: Callable[[Models, Batch], Loss]
    every: int = 1
    """It takes part in the first step, and then in one of this many."""

    def tallies(self, loss: Loss) -> dict[str, Tally]:
        return {self.name: Tally(loss.sum.detach(), loss.weight), **loss.metrics}


class ValidationOutput(NamedTuple):
    """Of one held-out batch."""

    tallies: dict[str, Tally]
    finding: Any = None
    """For scores that are no mean: what `Task.compute_metrics` gets from all ranks."""


@dataclass(frozen=True)
class Answer:
    """What a trained model makes of one sample."""

    rows: list[tuple[Any, ...]]
    """For the task's `columns`. An image among the cells is saved, and its file named instead."""
    lines: list[str]
    """A caption, the main thing first."""
    picture: np.ndarray | None = None


@dataclass(frozen=True)
class ScriptParts:
    """The task's part of an exported script, in terms of `inputs`, `targets` and `logits`."""

    about: str
    loss: str
    """The mean. `{}` takes further arguments."""
    summed: str
    forward: str = "{}(inputs)"
    weight: str = "len(samples)"
    scores: dict[str, str] = field(default_factory=dict)
    """Of a validation batch, with a value for each sample."""
    outputs: str = "logits"
    """What to call them."""

    def mean_loss(self, outputs: str, targets: str = "targets") -> Snippet:
        """The mean loss of those two expressions."""
        text = self.loss.format("").replace("targets", targets).replace("logits", outputs)
        return Snippet(text, imports=(IMPORT_F,))

    def model_loss(self, model: str, head: str = "") -> Snippet:
        """The mean loss of the model of that name on `inputs` and `targets`."""
        return self.mean_loss(self.forward.format(model) + head)

    def loss_of(self, model: str, head: str = "") -> str:
        return self.loss.format("").replace("logits", self.forward.format(model) + head)


class Task(ABC):
    columns: tuple[str, ...]
    """Of the table that `predict` writes, after `path`."""
    own_hooks: tuple[str, ...] = ("change_batch", "loss", "metric")
    """Those of a user's hooks on the batch and the outputs that it can call."""
    untraceable = ""
    """Why no traced program, as pt2 and ONNX are, can hold its model."""
    validates_loss = True
    accepts_several_outputs = False
    """Whether a model may return a tuple, of which each member is trained on the targets."""
    generates_samples = False
    """Whether `predict` can make new samples from what `noise` returns."""
    legend = ""
    """What its pictures in the monitor show."""

    def __init__(
        self, experiment: Experiment, schema: Schema, preprocessing: Preprocessing | None = None
    ) -> None:
        """Without a `preprocessing` it can only make its models, and answer."""
        self.experiment, self.schema, self._preprocessing = experiment, schema, preprocessing
        self.entry = TASKS.get(experiment.task)
        self.objective = Objective()

    @property
    def preprocessing(self) -> Preprocessing:
        assert self._preprocessing is not None
        return self._preprocessing

    @property
    def dataset(self) -> SplitDataset:
        return self.preprocessing.dataset

    # The models.

    def input_shape(self, model: str) -> tuple[int, ...]:
        return self.schema.shape

    def outputs(self, model: str) -> int:
        """What a layer's 'classes' or 'outputs' comes to."""
        return len(self.schema.classes)

    def sizes(self) -> dict[str, int]:
        """For the constructor of a model that is made by code."""
        return {}

    def example(self, model: str) -> tuple[Any, ...]:
        """The arguments of a training pass over two made-up samples, always the same."""
        draws = torch.Generator().manual_seed(0)
        return (torch.randn(2, *self.input_shape(model), generator=draws),)

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:  # noqa: B027
        """Raise `InputError` unless the model's output suits the loss."""

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        """A fix for a graph whose `last` node puts out the wrong `shape`."""
        return None

    # Training.

    def phases(self) -> tuple[Phase, ...]:
        """In the order that each step takes them."""
        return (Phase("loss", ("main",), self.loss),)

    @abstractmethod
    def loss(self, models: Models, batch: Batch) -> Loss: ...

    def unsuited(self, trick: str) -> str | None:
        """Why that trick makes no sense here."""
        return self.entry.unsuited.get(trick)

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        """Why a trick with those `needs` cannot be used in this experiment, if it cannot.

        Override it where an option or a model takes away what the task's entry provides.
        """
        return self.entry.unmet_need(needs)

    def warnings(self) -> list[str]:
        return idle_options(self.experiment.task_options, "task_options")

    def preview(self, models: Models, batch: Batch, outputs: Any) -> Tables:
        """Of a training batch. The models are in eval mode, and `outputs` are the step's own."""
        return {}

    # Scoring.

    @abstractmethod
    def validation_step(
        self, models: Mapping[str, nn.Module], batch: Batch
    ) -> ValidationOutput: ...

    def compute_metrics(self, findings: list[Any]) -> dict[str, float]:
        """`findings` are in the order of the samples."""
        return {}

    def visualize(self, findings: list[Any]) -> Tables:
        """What the monitor shows of a validation."""
        return {}

    # Afterwards.

    def noise(self, samples: np.ndarray) -> Tensor:
        """The inputs from which a task that `generates_samples` makes those numbered samples."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        """`sizes` has each image's height and width before it was resized."""

    @abstractmethod
    def script_parts(self) -> ScriptParts: ...
