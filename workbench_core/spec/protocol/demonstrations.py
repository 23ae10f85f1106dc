"""The request for a demonstration: a small piece of PyTorch that a lesson runs line by line."""

from dataclasses import dataclass

from pydantic import Field

from workbench_core.spec.protocol.base import Model, Request


class Frame(Model):
    """One page of a demonstration."""

    title: str
    text: str
    code: str
    """Exactly the code that was run."""
    marked: tuple[int, ...]
    """The lines of `code` to highlight, counted from 0."""
    output: str
    values: dict[str, list[float]] = Field(default_factory=dict)
    """What the round's view draws on this page: measured numbers, by name."""


class Demonstration(Model):
    """The pages of a demonstration, and the two figures that the lesson compares."""

    frames: list[Frame]
    figures: tuple[float, float]


@dataclass(frozen=True)
class DemonstrationRequest(Request[Demonstration]):
    """Asks for an entry of the `DEMONSTRATIONS` catalog to be run."""

    name: str
    seed: int
    lr: float | None = None
    """The learning rate, if the round has a knob for it."""
