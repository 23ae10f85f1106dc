"""Requests that look closely at one picture, and that ask what a run's model goes by."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field

from workbench_core.spec.protocol.base import Model, Request
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.origins import Origin, Original
from workbench_core.spec.protocol.samples import Box, EncodedMask

Method = Literal["grad-cam", "occlusion", "integrated-gradients"]
METHOD_TITLES: dict[Method, str] = {
    "grad-cam": "Grad-CAM",
    "occlusion": "Occlusion",
    "integrated-gradients": "Integrated gradients",
}
DEFAULT_PATCH = 0.2
DEFAULT_REPEATS = 10


class FullPicture(Model):
    """A sample or a file at its own resolution, with what the data says of it."""

    name: str
    original: Original
    model_input: EncodedImage | None = None
    """The image as validation gives it to the run's model. None if there is no run."""
    target: str = ""
    """Its target in words."""
    classes: list[str] = Field(default_factory=list)
    mask: EncodedMask | None = None
    boxes: list[Box] = Field(default_factory=list)
    target_size: tuple[int, int] | None = None
    """The height and width of the input that the boxes were measured in."""
    why_no_heat_map: str = ""
    """Why the run's model cannot be asked where it looked, if that is known beforehand."""


@dataclass(frozen=True)
class FullPictureRequest(Request[FullPicture]):
    """Asks for a picture to be read again. It builds no model."""

    origin: Origin
    data: tuple[Path, ...] = ()
    """Where the run's data is, if it has moved."""


class EncodedMap(Model):
    """A number for each pixel."""

    shape: tuple[int, ...]
    values: str
    """The float32 values, in base64."""

    @classmethod
    def from_array(cls, values: np.ndarray) -> Self:
        encoded = base64.b64encode(values.astype("<f4").tobytes()).decode()
        return cls(shape=values.shape, values=encoded)

    def to_array(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.values), "<f4").reshape(self.shape)


class SpatialLayer(Model):
    """A layer whose output has a place for each part of the image, as Grad-CAM needs."""

    name: str
    rows: int
    columns: int


class HeatMap(Model):
    """Where a model looked in one image."""

    run: str
    """The name of the run's file."""
    step: int
    """The step of the checkpoint whose weights were used."""
    method: Method
    heat: EncodedMap
    """It covers the model's input. Grad-CAM's runs from 0 to 1. The others are in `unit`."""
    unit: str
    target: str
    """The class that was explained. A regression has "higher NAME" and "lower NAME" instead."""
    targets: list[str]
    """All that can be explained."""
    labelled: list[str]
    """The sample's own classes, if it has any."""
    prediction: str
    """The model's answer in words."""
    probability: float | None
    """That of `target`. None for a regression."""
    layer: SpatialLayer | None
    layers: list[SpatialLayer]
    """Those that Grad-CAM can use, from input to output. The others leave it empty."""
    notes: list[str]
    device: str
    picture: FullPicture | None = None


@dataclass(frozen=True)
class HeatMapChoice:
    """What a heat map should show."""

    method: Method = "grad-cam"
    target: str | None = None
    """One of `HeatMap.targets`. None means the predicted class."""
    of_label: bool = False
    """Whether to explain the class that the sample is labelled with, in place of `target`."""
    layer: str | None = None
    """For Grad-CAM. None means the last one that suits it."""
    patch: float = DEFAULT_PATCH
    """For occlusion: the patch's height and width, as a share of the input's."""


@dataclass(frozen=True)
class HeatMapRequest(Request[HeatMap]):
    """Asks where the model of the origin's run looked. It writes nothing."""

    origin: Origin
    choice: HeatMapChoice = HeatMapChoice()
    data: tuple[Path, ...] = ()
    device: str = "auto"
    with_picture: bool = False
    """Whether the reply should also hold the picture."""


class ColumnImportance(Model):
    """How much worse a score gets when one column is shuffled among the rows."""

    name: str
    mean: float
    std: float
    """The standard deviation over the shuffles."""
    each: list[float]
    """The result of each shuffle."""


class Importances(Model):
    """The permutation importance of each column of a table."""

    run: str
    split: str
    samples: int
    metric: str
    """The score that was measured, such as `accuracy`."""
    higher_is_better: bool
    baseline: float
    """The score with nothing shuffled."""
    repeats: int
    columns: list[ColumnImportance]
    """The most important comes first."""
    notes: list[str]
    device: str


@dataclass(frozen=True)
class ImportanceRequest(Request[Importances]):
    """Asks which columns a run's model relies on. It writes nothing."""

    run: Path
    split: str = "val"
    repeats: int = DEFAULT_REPEATS
    by_loss: bool = False
    """Whether to measure the loss, in place of the task's main score."""
    data: tuple[Path, ...] = ()
    device: str = "auto"
