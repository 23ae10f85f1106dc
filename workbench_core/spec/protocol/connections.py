"""The request for which channels each convolution of a model connects."""

from dataclasses import dataclass

from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class Connections(Model):
    """The wiring of one convolution."""

    layer: str
    inputs: int
    weights: int
    """The number of its weights, without the biases."""
    sources: list[list[int]]
    """For each output channel, the input channels that it depends on."""


@dataclass(frozen=True)
class ConnectionsRequest(Request[list[Connections]]):
    """Asks for the wiring of the convolution named `layer`, and of the next if that could read it.

    Without a name, it takes the first convolution with groups, or else the very first.
    """

    experiment: ExperimentField
    layer: str = ""
