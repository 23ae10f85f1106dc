"""What passes between a task and `evaluate`, for the scores by class and the worst samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench_core.backend.data.views import TargetView
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.store.sample_scores import SampleScores


@dataclass(frozen=True)
class Results:
    """What a pass over a split found. Everything is in the order that the samples were scored."""

    raw: list[Any]
    """Each batch's `ValidationOutput.raw`."""
    metrics: Mapping[str, Metric]
    samples: np.ndarray
    groups: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.samples))

    def by_sample(self, metric: Metric) -> SampleScores:
        rows = np.argsort(self.samples, kind="stable")
        return SampleScores(self.samples[rows], self.groups[rows], metric.values(rows))


class SampleRanking(NamedTuple):
    """How well the model did on each sample."""

    title: str
    """What the scores are, as the heading of their column."""
    scores: np.ndarray
    """A sample with NaN is left out."""
    higher_is_better: bool


class Overlay(NamedTuple):
    """A mask or some boxes that lie on an image."""

    view: TargetView
    size: tuple[int, ...]
    """The height and width of the image that the boxes were measured in."""
    confidences: Sequence[float] = ()
    """The model's confidence in each box, if it predicted them."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One sample's truth beside the model's prediction. A task fills in what it has."""

    truth: str = ""
    prediction: str = ""
    true_overlay: Overlay | None = None
    predicted_overlay: Overlay | None = None
    picture: np.ndarray | None = None
    """A picture to show in place of the sample's own."""
    output: np.ndarray | None = None
    """A picture that the model made from the sample."""
    generated_as: str = ""
    """If the model made `picture` without any sample, its name."""


def generated_name(index: int) -> str:
    """What the sample is called that a model makes from the noise with that index."""
    return f"sample {index + 1}"
