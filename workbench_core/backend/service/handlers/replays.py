"""Answers the requests of the lessons' views that train an arm again."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench_core.backend.demonstrations import randomness, updates
from workbench_core.backend.demonstrations.batch_gradients import batch_gradients
from workbench_core.backend.demonstrations.first_layer import first_layer
from workbench_core.backend.demonstrations.replay import Replay
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.service.registry import handles
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol import replays
from workbench_core.spec.protocol.base import Progress


@contextmanager
def _explaining_failures(experiment: Experiment | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise explain(error, experiment) from None


@contextmanager
def _replaying(experiment: Experiment) -> Iterator[Replay]:
    with _explaining_failures(experiment), Replay(experiment) as replay:
        yield replay


@handles(replays.UsedGradientsRequest)
def used_gradients(
    request: replays.UsedGradientsRequest, progress: Progress
) -> replays.UsedGradients:
    with _replaying(request.experiment) as replay:
        return updates.used_gradients(replay)


@handles(replays.WeightStepsRequest)
def weight_steps(request: replays.WeightStepsRequest, progress: Progress) -> replays.WeightSteps:
    with _replaying(request.experiment) as replay:
        return updates.weight_steps(replay, request.steps)


@handles(replays.LandingsRequest)
def landings(request: replays.LandingsRequest, progress: Progress) -> replays.Landings:
    with _replaying(request.experiment) as replay:
        return updates.landings(replay, request.step, request.rates)


@handles(replays.LastLossesRequest)
def last_losses(request: replays.LastLossesRequest, progress: Progress) -> replays.LastLosses:
    with _replaying(request.experiment) as replay:
        return updates.last_losses(replay, request.steps)


@handles(replays.SpectrumRequest)
def spectrum(request: replays.SpectrumRequest, progress: Progress) -> replays.Spectrum:
    with _replaying(request.experiment) as replay:
        return updates.spectrum(replay, request.layer, request.step)


@handles(replays.WeightTrailRequest)
def weight_trail(request: replays.WeightTrailRequest, progress: Progress) -> replays.WeightTrail:
    with _replaying(request.experiment) as replay:
        return randomness.weight_trail(replay)


@handles(replays.SeedScoresRequest)
def seed_scores(request: replays.SeedScoresRequest, progress: Progress) -> replays.SeedScores:
    with _explaining_failures(request.experiment):
        return randomness.seed_scores(request.experiment, request.count, progress)


@handles(replays.BatchGradientsRequest)
def gradients_of_batches(
    request: replays.BatchGradientsRequest, progress: Progress
) -> replays.BatchGradients:
    with _explaining_failures(request.experiment):
        return batch_gradients(request.experiment, request.steps)


@handles(replays.FirstLayerRequest)
def weights_of_first_layer(
    request: replays.FirstLayerRequest, progress: Progress
) -> replays.FirstLayer:
    with _explaining_failures(None):
        return first_layer(request.run)
