"""Requests about an experiment's models: their shapes, their size and their layers' outputs."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from workbench_core.spec.experiment.boxes import Box, NodeFigures
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.hints import Hint
from workbench_core.spec.experiment.remedies import Advice
from workbench_core.spec.protocol.base import ExperimentField, Model, Request
from workbench_core.spec.protocol.images import EncodedImage


class ModelReport(Model):
    """What the editor shows of one model."""

    box: Box | None
    """An imported model's modules, or None for a drawn graph."""
    figures: dict[str, NodeFigures]
    """For a drawn graph, the figures of each node whose shape could be inferred, by its key."""
    faults: list[Fault]
    notes: list[str]
    advice: Advice | None = None
    """A mistake that does not stop the model from training."""
    hints: list[Hint] = Field(default_factory=list)
    """What would make a drawn graph leaner. A graph with a fault has none."""
    suspect: list[Fault] = Field(default_factory=list)
    """Nodes that run, but are almost surely a mistake. They do not keep the graph from training."""


@dataclass(frozen=True)
class ShapesRequest(Request[dict[str, ModelReport]]):
    """Asks for a report on each of the experiment's models, by the model's name."""

    interactive = True
    experiment: ExperimentField


class LayerOutput(Model):
    """A layer's output on a few samples."""

    step: int
    """The step of the checkpoint whose weights were used, or 0 for the initial weights."""
    counts: list[int]
    """A histogram of the values, in equal bins from `low` to `high`."""
    low: float
    high: float
    label: str
    """Names the first sample in a caption: its class in quotes, or the word "sample"."""
    maps: EncodedImage | None
    """A stack of the first sample's feature maps, or None if the output is not spatial."""


@dataclass(frozen=True)
class LayerOutputRequest(Request[LayerOutput]):
    """Asks for a layer's output, with the newest weights of `run` if it has any."""

    interactive = True
    experiment: ExperimentField
    layer: str
    run: Path | None = None


@dataclass(frozen=True)
class ModelNamesRequest(Request[list[str]]):
    """Asks for the models of the installed libraries that suit the experiment's task."""

    experiment: ExperimentField


@dataclass(frozen=True)
class ParameterCountRequest(Request[int]):
    """Asks for the number of parameters in all of the experiment's models."""

    experiment: ExperimentField
