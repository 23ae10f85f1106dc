"""Requests for what a run does not record. Most train an arm again, and measure it on the way."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class UsedGradients(Model):
    """For each step, how the gradient that it used compares with that of its own batch."""

    steps: list[int]
    lengths: list[float]
    """The Euclidean norm of the gradient that the optimizer was given."""
    angles: list[float]
    """The angle between that gradient and the batch's own, in degrees."""


@dataclass(frozen=True)
class UsedGradientsRequest(Request[UsedGradients]):
    """Asks for the gradients of all the steps of a run."""

    experiment: ExperimentField


class WeightSteps(Model):
    """For some of the weights, the root mean square of their gradients and of their updates."""

    gradients: list[float]
    updates: list[float]


@dataclass(frozen=True)
class WeightStepsRequest(Request[WeightSteps]):
    """Asks how far single weights move in the run's first `steps` steps."""

    experiment: ExperimentField
    steps: int = 50


class Landings(Model):
    """The loss of a step's own batch, had the step been taken at other learning rates."""

    first_step: int
    last_step: int
    """The losses are means over the steps from the first to this one."""
    loss_before: float
    rates: list[float]
    losses: list[float]


@dataclass(frozen=True)
class LandingsRequest(Request[Landings]):
    """Asks where the steps up to `step` would land at each of the `rates`."""

    experiment: ExperimentField
    step: int = 100
    rates: tuple[float, ...] = (0.001, 0.01, 0.1)


class LastLosses(Model):
    """The loss on one fixed set of training samples, after each of a run's last steps."""

    steps: list[int]
    losses: list[float]


@dataclass(frozen=True)
class LastLossesRequest(Request[LastLosses]):
    """Asks for the losses after the run's last `steps` steps."""

    experiment: ExperimentField
    steps: int = 60


class Spectrum(Model):
    """The singular values of one update of one layer's weights, from the largest down."""

    layer: str
    step: int
    values: list[float]


@dataclass(frozen=True)
class SpectrumRequest(Request[Spectrum]):
    """Asks for the update of that step. Without a `layer`, the largest matrix is taken."""

    experiment: ExperimentField
    layer: str = ""
    step: int = 20


class WeightTrail(Model):
    """How a run starts, and where some of its weights go from there."""

    first_samples: list[int]
    first_images: list[list[list[float]]]
    """The same samples in grey. It is empty if the inputs are not images."""
    weight_count: int
    steps: list[int]
    weights: list[list[float]]
    """For each step, the same evenly spaced weights. Step 0 has the initial ones."""


@dataclass(frozen=True)
class WeightTrailRequest(Request[WeightTrail]):
    """Asks for the trail of a whole run."""

    experiment: ExperimentField


class SeedScores(Model):
    """The final validation scores of one experiment on several seeds."""

    seeds: list[int]
    """The first is the experiment's own."""
    scores: list[dict[str, float]]
    """For each seed, its metrics by names such as `val/accuracy`. It is empty if it diverged."""

    def of(self, metric: str) -> list[float]:
        return [scores[metric] for scores in self.scores if metric in scores]


@dataclass(frozen=True)
class SeedScoresRequest(Request[SeedScores]):
    """Asks for the experiment to be trained on `count` seeds. No run files are written."""

    experiment: ExperimentField
    count: int = 2


class Arrow(Model):
    """A gradient, in units of the length of the gradient over all the data."""

    along: float
    """Its component in the direction of that full gradient."""
    across: float
    """The length of the rest."""


class BatchGradients(Model):
    """The gradients of a run's first batches, all taken at the initial weights."""

    steps: list[Arrow]
    parts: list[Arrow]
    """Those of the micro-batches or ranks, if a step has more than one."""


@dataclass(frozen=True)
class BatchGradientsRequest(Request[BatchGradients]):
    """Asks for the gradients of the batches of the first `steps` steps."""

    experiment: ExperimentField
    steps: int = 2


class FirstLayer(Model):
    """The trained weights of some units of the layer that reads the image."""

    image_size: tuple[int, int]
    units: list[list[list[float]]]
    """Each unit's weights as a picture, averaged over the input's channels."""
    weights_per_unit: int
    places: int
    """At how many places of the image each unit is applied."""


@dataclass(frozen=True)
class FirstLayerRequest(Request[FirstLayer]):
    """Asks for the first layer of a finished run."""

    run: Path
