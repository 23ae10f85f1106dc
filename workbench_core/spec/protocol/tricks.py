"""The request for what each trick would do in an experiment."""

from dataclasses import dataclass

from workbench_core.spec.catalog.places import Place
from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class TrickAvailability(Model):
    """Whether one trick can run with the experiment's model, data and device."""

    name: str
    available: bool
    reason: str
    """Why it is unavailable. For an available trick, its warnings, if it has any."""
    code: dict[Place, str]
    """The plain PyTorch that does the same, by its place in a training script."""
    layers: list[str] | dict[str, int | float]
    """The layers that its options select, each with a number if the trick assigns one."""
    suggestion: str = ""
    """Why it is worth a try, if it is among the few that suit this experiment best."""


@dataclass(frozen=True)
class TricksRequest(Request[list[TrickAvailability]]):
    """Asks about every trick in the experiment's catalog, on or off, in the catalog's order."""

    interactive = True
    experiment: ExperimentField
