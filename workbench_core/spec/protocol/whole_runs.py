"""What a study must know before it trains whole runs: what they depend on, and what they cost."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.experiment.formatting import counted, describe_bytes, describe_duration
from workbench_core.spec.protocol.base import ExperimentField, Model, Request

THIS_MACHINE = "local"
"""The name that stands for this machine among hosts."""
_LONG_SECONDS = 600


class DataIdentity(Model):
    """An experiment's data, as it is on disk now."""

    fingerprint: str
    """A hash that changes with any sample, target or group, whatever the seed."""
    contents: str
    """A hash that leaves out the files' times, and so is the same for a copy on another machine."""
    folders: list[str]
    """The folders of samples and masks that lie outside the sources, as a table's images may."""


@dataclass(frozen=True)
class DataIdentityRequest(Request[DataIdentity]):
    """Asks the service to list the data afresh, and to identify it."""

    experiment: ExperimentField


class Hardware(Model):
    """What an experiment trains on. Runs on equal hardware round alike."""

    processor: str
    instruction_set: str
    device_name: str
    """The model of the device, such as `NVIDIA A100`. For a CPU it is the processor."""
    cuda: str | None
    threads: int
    ranks: int
    host: str = THIS_MACHINE
    host_software: str = ""
    """On another machine, the reply to its `SoftwareRequest`."""


class Placement(Model):
    """Where an experiment's runs may train on this machine."""

    hardware: Hardware
    devices: list[str]
    """The devices of that model, such as `cuda:0`. A distributed run takes them all."""


@dataclass(frozen=True)
class PlacementRequest(Request[Placement]):
    """Asks where the experiment's runs may train."""

    experiment: ExperimentField


@dataclass(frozen=True)
class SoftwareRequest(Request[str]):
    """Asks for a hash of Trickbench's code, and of the versions of the libraries that it uses."""


@dataclass(frozen=True)
class QuietRequest(Request[str]):
    """Asks what would spoil a timing on the service's machine, in words. It is "" if nothing would.

    `hold` also keeps other work away if it is quiet, until `release` or the end of the service.
    """

    action: Literal["look", "hold", "release"] = "look"
    own_runs: tuple[str, ...] = ()
    """The names of the run files that the asker is timing."""


class RunEstimate(Model):
    """What one whole run is expected to take."""

    seconds: float
    warm_up_seconds: float
    """The extra time of the first steps. Later runs find the compiler's cache warm."""
    finished_bytes: int
    """The size of its file, with its records and its resulting weights."""
    checkpoint_bytes: int


@dataclass(frozen=True)
class RunEstimateRequest(Request[RunEstimate]):
    """Asks for an estimate from a few steps of training and of validation."""

    experiment: ExperimentField


class Cost(Model):
    """The time and the disk space that a study still needs."""

    runs: int
    """The number of whole runs to train."""
    reused: int
    """The number of whole runs that are there already."""
    seconds: float
    disk_bytes: int
    """The space that the new runs keep."""
    peak_disk_bytes: int
    """The space that they need while they train, with their checkpoints."""

    @property
    def is_long(self) -> bool:
        """Whether it is worth asking the user first."""
        return self.seconds >= _LONG_SECONDS

    def describe(self) -> str:
        time = f"about {_describe_roughly(self.seconds)}"
        if self.runs:
            text = (
                f"This trains {counted(self.runs, 'whole run')}, takes {time}, and keeps "
                f"{describe_bytes(self.disk_bytes)} on disk."
            )
        elif self.seconds:
            text = f"This trains no whole runs, and its timings take {time}."
        else:
            text = "This trains no whole runs."
        if self.reused:
            text += f" It reuses {self.reused:,} from before."
        return text


def _describe_roughly(seconds: float) -> str:
    """An estimate of several minutes should not be stated to the second."""
    if seconds >= 300:
        seconds = 60 * round(seconds / 60)
    elif seconds >= 30:
        seconds = 10 * round(seconds / 10)
    return describe_duration(max(seconds, 1)).removesuffix(" 0 s").removesuffix(" 0 min")
