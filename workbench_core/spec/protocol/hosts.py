"""Requests that training on another machine needs."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class DeviceMemory(Model):
    """A device, and how much of its memory other work has left free."""

    device: str
    """A value of `train.device`, such as `cuda:0`."""
    name: str
    free_bytes: int | None
    """None if the device does not tell."""
    total_bytes: int | None

    def describe(self) -> str:
        if self.free_bytes is None or self.total_bytes is None:
            return self.name
        free, total = describe_bytes(self.free_bytes), describe_bytes(self.total_bytes)
        return f"{self.name}, with {free} of {total} free"


@dataclass(frozen=True)
class DeviceMemoryRequest(Request[list[DeviceMemory]]):
    """Asks for every device, GPUs first."""


class DataToCopy(Model):
    """What a copy of an experiment's data must hold."""

    files: list[Path]
    fingerprint: str
    """The fingerprint that a run would record. A faithful copy has the same."""


@dataclass(frozen=True)
class DataToCopyRequest(Request[DataToCopy]):
    """Asks the service to list the data afresh."""

    experiment: ExperimentField
