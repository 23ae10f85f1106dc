"""Requests for the samples that the sample browser shows."""

from workbench_core.spec.protocol.base import Model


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
