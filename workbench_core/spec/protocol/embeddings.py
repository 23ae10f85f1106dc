"""The request for a map of what one of a model's layers makes of the samples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from workbench_core.spec.protocol.base import Model, Request

BEFORE_HEAD = "(before the head)"
"""Stands for what the model's last layer with weights takes in."""
MODEL_INPUT = "(input)"
"""Stands for the samples as the model gets them."""
MODEL_OUTPUT = "(output)"
"""Stands for the model's logits."""
Projection = Literal["tsne", "pca"]


class MapPoint(NamedTuple):
    """One sample's place on the map. The sample and its classes are indices."""

    sample: int
    x: float
    y: float
    label: int
    prediction: int
    confidence: float


class EmbeddingMap(Model):
    """Some samples of one split, laid out in a plane so that similar embeddings lie close."""

    points: list[MapPoint]
    classes: list[str]
    split: str
    split_size: int
    layer: str
    layers: list[str]
    """Every layer that could be mapped, in the order in which the model runs them."""
    axes: tuple[str, str]
    warnings: list[str]


@dataclass(frozen=True)
class EmbeddingMapRequest(Request[EmbeddingMap]):
    """Asks for a map of up to `most` samples. The same request always gives the same map."""

    run: Path
    layer: str = BEFORE_HEAD
    split: str = "val"
    projection: Projection = "tsne"
    most: int = 2000
    seed: int = 0
    data: tuple[Path, ...] = ()
    device: str = "auto"
