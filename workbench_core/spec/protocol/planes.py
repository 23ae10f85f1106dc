"""Requests about data whose samples are points in a plane, and about classifiers of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from workbench_core.spec.protocol.base import ExperimentField, Model, Request

LabelledPoint = tuple[float, float, int]


class PlaneSamples(Model):
    """An experiment's samples, as a run of it would record them with its decision boundary."""

    names: list[str]
    low: list[float]
    high: list[float]
    sizes: list[int]
    classes: list[str]
    training: list[LabelledPoint]
    validation: list[LabelledPoint]


@dataclass(frozen=True)
class PlaneSamplesRequest(Request[PlaneSamples | None]):
    """The reply is None unless each sample is two numbers with one class."""

    interactive: ClassVar[bool] = True

    experiment: ExperimentField


class ThinnedNetworks(Model):
    """What a trained model predicts over its plane, under several draws of its dropout masks."""

    prediction: list[list[list[int]]]
    """Draws x rows x columns. It is empty if the model drops nothing."""
    confidence: list[list[list[float]]]


@dataclass(frozen=True)
class ThinnedNetworksRequest(Request[ThinnedNetworks]):
    """Each draw switches off the same units for every cell, and so is one smaller network."""

    run: Path
    draws: int = 8
