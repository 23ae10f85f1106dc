"""The layouts of a run's `progress`, `environment`, `location`, `host` and `skipped` facts.

The run file stores these dictionaries as they are, as JSON.
"""

from typing import NotRequired

from typing_extensions import TypedDict  # Pydantic refuses typing's own before Python 3.12.


class RunProgress(TypedDict):
    """How far a run has come, and what it is doing."""

    step: int
    activity: str
    """`preparing`, `training`, `compiling`, `validating`, `paused` or `saving`."""
    epoch: NotRequired[int]
    seconds: NotRequired[float]
    """The time spent so far, without pauses."""
    compiling_seconds: NotRequired[float]
    """The part of `seconds` that went into steps that compiled the model."""
    seconds_left: NotRequired[float]


class Machine(TypedDict):
    """The versions and the hardware that a process trains with."""

    trickbench: str
    python: str
    torch: str
    numpy: str
    h5py: str
    pillow: str
    cuda: str | None
    system: str
    processor: str
    instruction_set: str
    cores: int | None
    memory_bytes: int
    device: str
    device_name: str
    threads: int


class RunEnvironment(Machine):
    """The machine that a run began on, and a digest of its data."""

    data_fingerprint: str


class RunLocation(TypedDict, total=False):
    """Where a run lay while the paths in its experiment held. The first release left it out."""

    folder: str
    branched_in: str
    """For a branch that has not trained yet, the folder in which its parent was found."""


class HostState(TypedDict):
    """The host that a run is training on. A run that has come home has no such fact."""

    name: str
    connected: bool
    """False while the connection is cut, and is being made again."""


class SkippedSample(TypedDict):
    """A sample that could not be read."""

    path: str
    reason: str


class SkippedSamples(TypedDict):
    """How many samples a run left out, and the first thousand of them."""

    count: int
    samples: list[SkippedSample]
