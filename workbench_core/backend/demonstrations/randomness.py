"""Measures what chance does to a run: its start, the path of its weights and its final score."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.demonstrations.replay import Replay, evenly_spaced
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.replays import SeedScores, WeightTrail

_WEIGHTS_FOLLOWED = 2000
_SNAPSHOTS = 40
_SAMPLES_SHOWN = 5
_LONGEST_SIDE = 64
_SEED_SPACING = 7919
"""Further seeds lie far apart, so that experiments with neighbouring seeds share none of them."""


def weight_trail(replay: Replay) -> WeightTrail:
    spacing = max(replay.setup.total_steps // _SNAPSHOTS, 1)
    steps = [0]
    weights = [evenly_spaced(replay.weights(), _WEIGHTS_FOLLOWED).tolist()]
    samples: list[int] = []
    images: list[list[list[float]]] = []
    for step in replay.steps():
        if step == 1:
            samples = replay.batches[0].samples[:_SAMPLES_SHOWN].tolist()
            images = _grey_images(replay.batches[0])
        if step in (1, replay.setup.total_steps) or step % spacing == 0:
            steps.append(step)
            weights.append(evenly_spaced(replay.weights(), _WEIGHTS_FOLLOWED).tolist())
    return WeightTrail(
        first_samples=samples,
        first_images=images,
        weight_count=len(replay.weights()),
        steps=steps,
        weights=weights,
    )


def _grey_images(batch: MicroBatch) -> list[list[list[float]]]:
    inputs = batch.data.get("inputs")
    if not isinstance(inputs, Tensor) or inputs.ndim != 4:
        return []
    stride = int(np.ceil(max(inputs.shape[2:]) / _LONGEST_SIDE))
    return inputs[:_SAMPLES_SHOWN, :, ::stride, ::stride].float().mean(dim=1).tolist()


def seed_scores(experiment: Experiment, count: int, progress: Progress) -> SeedScores:
    seeds = [(experiment.seed + index * _SEED_SPACING) % 2**31 for index in range(count)]
    all_scores = []
    for done, seed in enumerate(seeds):
        progress("Training on further seeds", done, count)
        with Replay(experiment.with_values({"seed": seed})) as replay:
            scores = replay.final_scores()
        all_scores.append(
            {f"val/{name}": value for name, value in scores.items() if np.isfinite(value)}
        )
    return SeedScores(seeds=seeds, scores=all_scores)
