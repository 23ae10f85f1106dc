"""What the lessons' views ask about a network's layers, where a run's records fall short."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import ExperimentField, Model, Request
from workbench_core.spec.protocol.images import EncodedImage


class WeightChange(Model):
    """How far training moved the weights of one layer."""

    layer: str
    distance: float
    """The norm of the change, over the norm of the first weights. NaN if those were all 0."""
    is_frozen: bool
    """Whether the layer got no gradients at the start, and never moved."""


@dataclass(frozen=True)
class WeightChangesRequest(Request[list[WeightChange]]):
    """Compares a run's final weights with its first. The reply is empty if it did not finish."""

    experiment: ExperimentField
    run: Path


class LearnedChange(Model):
    """What training added to a model's largest matrix. A kernel counts as one row a filter."""

    layer: str
    shape: tuple[int, int]
    """The rows and columns of the whole matrix. The lists hold at most a sample of them."""
    change: list[list[float]]
    up: list[list[float]] | None = None
    down: list[list[float]] | None = None
    """If the layer has an adapter, the change is a multiple of `up @ down`."""


@dataclass(frozen=True)
class LearnedChangeRequest(Request[LearnedChange | None]):
    """The reply is None unless the run finished, and its model has a matrix or a kernel."""

    experiment: ExperimentField
    run: Path


class FirstFeatures(Model):
    """How a classifier sees some validation samples before its first step."""

    filters: EncodedImage | None
    """The first layer's filters, if it is a convolution over images. A weight of 0 is grey."""
    places: list[tuple[float, float]]
    """What the last layer gets for each sample, along its first two principal components."""
    labels: list[int]
    classes: list[str]
    agreement: float
    """The share of the samples whose nearest other sample, by all features, is of their class."""


@dataclass(frozen=True)
class FirstFeaturesRequest(Request[FirstFeatures | None]):
    """The reply is None unless the model sorts validation samples with a last linear layer."""

    experiment: ExperimentField


class Upsampling(Model):
    """A decoder's output, and how its last enlarging layer makes a patch of neighbouring pixels."""

    original: EncodedImage
    output: EncodedImage
    overlaps: list[list[int]]
    """For each pixel of the patch, how many places of the kernel add to it."""
    weight_sets: list[list[int]]
    """Pixels with the same number here are made by the same weights."""


@dataclass(frozen=True)
class UpsamplingRequest(Request[Upsampling | None]):
    """The reply is None unless the run finished, and its model enlarges maps into an image."""

    experiment: ExperimentField
    run: Path
