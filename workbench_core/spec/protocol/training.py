"""Requests that train inside the service: short trials and whole runs."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class TrialResult(Model):
    """The speed and memory that a few training steps measured."""

    seconds_per_sample: float
    """An estimate for the whole run, which weighs the first epoch against the later ones."""
    warm_up_seconds: int | float
    """The extra time that the first steps took, such as for compiling."""
    samples_per_step: int
    total_steps: int
    """The length of a whole run."""
    samples: int
    """The size of the training split."""
    peak_bytes: int | None
    """None if it was not asked for, or if the device does not report it."""
    idle: dict[str, str]
    """Each trick that was on but had no effect, and each such option's key, with the reason."""
    left_out: tuple[str, ...] = ()
    """Those of the idle tricks that cannot work here, and so would not act in a whole run."""


@dataclass(frozen=True)
class TrialRequest(Request[TrialResult]):
    """Asks for a trial that times about `samples` samples, and at least one step."""

    experiment: ExperimentField
    samples: int
    memory: bool
    """Whether to measure the peak memory too."""


@dataclass(frozen=True)
class WarmUpRequest(Request[None]):
    """Asks the service to start the device and its thread pools, so that no trial pays for it."""

    experiment: ExperimentField


@dataclass(frozen=True)
class TrainRequest(Request[Status]):
    """Asks for a whole run, written to the new file `out`."""

    experiment: ExperimentField
    out: Path


@dataclass(frozen=True)
class ResumeRequest(Request[Status]):
    """Asks for a run to be trained on from its newest checkpoint."""

    run: Path
