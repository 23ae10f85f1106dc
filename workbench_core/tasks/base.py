"""What the engine asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from workbench_core.data.batch import Batch
from workbench_core.data.recipe import Recipe
from workbench_core.experiment.experiment import Experiment
from workbench_core.experiment.nodes import Node

Models = Mapping[str, Callable[..., Any]]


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


@dataclass(frozen=True)
class Phase:
    """One loss and one optimizer. Classification has one phase; a GAN has two."""

    name: str
    """The loss is recorded as `train/NAME`."""
    trains: tuple[str, ...]
    """The models whose weights this phase's optimizer moves."""
    loss: Callable[[Models, Batch], Loss]

    def tallies(self, loss: Loss) -> dict[str, Tally]:
        return {self.name: Tally(loss.sum.detach(), loss.weight), **loss.metrics}


class Task(ABC):
    def __init__(self, experiment: Experiment, recipe: Recipe) -> None:
        self.experiment = experiment
        self.recipe, self.corpus = recipe, recipe.corpus
        self.objective = Objective()

    @abstractmethod
    def phases(self) -> tuple[Phase, ...]:
        """In the order that each step takes them."""

    def input_shape(self, model: str) -> tuple[int, ...]:
        return self.corpus.shape

    def example(self, model: str) -> Tensor:
        """Two made-up inputs, always the same, for trying a model out."""
        return torch.randn(2, *self.input_shape(model), generator=torch.Generator().manual_seed(0))

    @abstractmethod
    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        """Raise `InputError` unless the model's output suits the loss."""

    def head_for(self, shape: tuple[int, ...], last: Node) -> dict[str, Any] | None:
        """A fix for a graph whose `last` node puts out the wrong `shape`."""
        return None

    def evaluate(self, models: Models, batch: Batch) -> dict[str, Tally]:
        totals: dict[str, Tally] = {}
        for phase in self.phases():
            add_tallies(totals, phase.tallies(phase.loss(models, batch)))
        return totals

    def preview(self, batch: Batch, outputs: Any) -> dict[str, np.ndarray]:
        """Columns of `/images/batch` for the last phase's outputs; empty if there is no picture."""
        return {}
