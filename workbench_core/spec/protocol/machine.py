"""Requests about the devices and resources of the machine that the service runs on."""

from dataclasses import dataclass

from workbench_core.spec.protocol.base import ExperimentField, Model, Request


@dataclass(frozen=True)
class DevicesRequest(Request[dict[str, str]]):
    """Asks for every device, such as `cuda:0`, with the name of its hardware."""


class CudaSupport(Model):
    """What the installed torch can do with CUDA."""

    build: str | None
    """The CUDA version that torch was built for, or None for a build without CUDA."""
    usable: list[str]
    """The names of the GPUs that it can train on."""


@dataclass(frozen=True)
class CudaRequest(Request[CudaSupport]):
    """Asks whether torch can use NVIDIA GPUs."""


@dataclass(frozen=True)
class QueueDevicesRequest(Request[list[str]]):
    """Asks for the devices that a queued run of the experiment may be given."""

    experiment: ExperimentField


@dataclass(frozen=True)
class RankCountRequest(Request[int]):
    """Asks how many processes would train the experiment. Without DDP that is 1."""

    experiment: ExperimentField


class Resources(Model):
    """What the tuner must know about an experiment on this machine."""

    loader: str
    """The loader that a run would use."""
    cores: int
    free_bytes: int
    """The memory that is free on an NVIDIA GPU, or the available RAM on any other device."""
    needs_pairs: bool
    """Whether every batch needs at least two samples, as BatchNorm may."""


@dataclass(frozen=True)
class ResourcesRequest(Request[Resources]):
    """Asks what the machine offers to the experiment."""

    experiment: ExperimentField
