"""Requests for the samples that the sample browser shows."""

import base64
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from workbench_core.spec.protocol.base import ExperimentField, Model, Request
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.origins import Original

IGNORED_PIXEL = -1
"""In a mask, a pixel that the loss leaves out."""
BACKGROUND_PIXEL = -2
"""In a mask of objects, a pixel that belongs to none."""


class Cell(Model):
    """One named value of a sample, such as a cell of a table or a sentence."""

    name: str
    text: str


class Box(Model):
    """One object in an image. Its edges are in pixels, at the model's size."""

    class_index: int
    """Its index among the classes, counted from 0."""
    left: float
    top: float
    right: float
    bottom: float


class EncodedMask(Model):
    """Each pixel's index among the classes, or `IGNORED_PIXEL` or `BACKGROUND_PIXEL`."""

    shape: tuple[int, ...]
    values: str
    """The int32 values, in base64."""

    @classmethod
    def from_array(cls, mask: np.ndarray) -> Self:
        return cls(shape=mask.shape, values=base64.b64encode(mask.astype("<i4").tobytes()).decode())

    def to_array(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.values), "<i4").reshape(self.shape)


class ShownSample(Model):
    """One sample with its target, as the model sees it before augmentation."""

    name: str
    """Its file, or its place in a file."""
    split: str
    problem: str = ""
    """Why it cannot be used. Whatever could still be read of it is filled in."""
    image: EncodedImage | None = None
    """Reduced, if it is larger than the request allows."""
    original: Original | None = None
    """The image before it was resized, if the request asks for it."""
    signal: list[list[float]] = Field(default_factory=list)
    """The points of a line for each of its first channels."""
    cells: list[Cell] = Field(default_factory=list)
    more_cells: int = 0
    """How many cells there are beyond those that the request allows."""
    caption: str = ""
    """Its target in words."""
    mask: EncodedMask | None = None
    """At the size of `image`."""
    boxes: list[Box] = Field(default_factory=list)


class SamplePage(Model):
    """Some consecutive samples, of those that pass a filter."""

    total: int
    """How many samples pass the filter."""
    start: int
    """The position of the first of `samples` among them, counted from 0."""
    samples: list[ShownSample]
    classes: list[str]
    input_shape: tuple[int, ...]


@dataclass(frozen=True)
class SamplePageRequest(Request[SamplePage]):
    """Asks for page number `page`, counted from 0, or for the last page if there are fewer."""

    experiment: ExperimentField
    page: int
    page_size: int
    split: str | None = None
    class_index: int | None = None
    longest_side: int = 192
    """The most pixels along a side of a picture. It also limits the points of a signal."""
    most_cells: int = 100
    with_originals: bool = False

    interactive = True
