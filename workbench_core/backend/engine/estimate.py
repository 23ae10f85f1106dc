"""Estimates the time and the disk space of a whole run, from a few of its steps."""

import math
import time
from contextlib import closing

import numpy as np
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.grouping import typical_steps
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.engine.checkpoints import capture
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.launch import launch_trial
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.engine.trial import WARM_UP_STEPS, Stepper
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY, Experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.whole_runs import RunEstimate

_TIMED_SECONDS = 0.5
_TIMED_SHARE_OF_RUN = 0.1
_VALIDATION_BATCHES = 4
# What a run file holds besides weights, and what writing it takes. These were measured.
_FIXED_BYTES = 160_000
_BYTES_PER_STEP = 60
_BYTES_PER_SAMPLE = 4
_BYTES_PER_VALIDATION_SAMPLE = 8
_FIXED_SECONDS = 0.4
_BYTES_WRITTEN_PER_SECOND = 40e6


def estimate_run(experiment: Experiment) -> RunEstimate:
    began = time.perf_counter()
    alone = experiment.with_values({DISTRIBUTED_KEY: False})
    with closing(assemble(alone, NullRecorder(), ignore_progress, Ranks(), fresh=False)) as setup:
        setup_seconds = time.perf_counter() - began
        steps = setup.total_steps
        epochs = steps / len(setup.batch_plan.step_ends(len(setup.dataset.train)))
        training_seconds, warm_up_seconds = _time_training(setup, epochs)
        every = experiment.train.validate_every
        validations = math.ceil(epochs / every) if every else 1
        validation_seconds = validations * _time_validation(setup)
        checkpoint = capture(setup, Position())
        record_bytes = (
            _FIXED_BYTES
            + _BYTES_PER_STEP * steps
            + _BYTES_PER_SAMPLE * len(setup.dataset.store)
            + _BYTES_PER_VALIDATION_SAMPLE * len(setup.dataset.val)
        )
    assert checkpoint is not None
    if experiment.is_distributed:
        training_seconds = _time_distributed_training(experiment)
    checkpoint_bytes = _bytes_in(checkpoint)
    saving_seconds = _FIXED_SECONDS + checkpoint_bytes / _BYTES_WRITTEN_PER_SECOND
    return RunEstimate(
        # The data is listed twice: to train on it, and to check that it has not changed.
        seconds=2 * setup_seconds + training_seconds + validation_seconds + saving_seconds,
        warm_up_seconds=warm_up_seconds,
        finished_bytes=record_bytes + _bytes_in(checkpoint["models"]),
        checkpoint_bytes=checkpoint_bytes,
    )


def _time_training(setup: Setup, epochs: float) -> tuple[float, float]:
    """The seconds of all the run's steps, and the extra seconds of its first ones."""
    stepper = Stepper(setup)
    order = epoch_order(setup.dataset.train, setup.experiment.seed, 0)
    size = min(setup.batch_plan.effective_batch, len(order))
    warm_up_steps = list(np.resize(order[::-1], (WARM_UP_STEPS, size)))
    warm_up_seconds = stepper.warm_up(warm_up_steps)
    step_seconds = stepper.time(warm_up_steps[:1], epoch=1)
    count = min(_TIMED_SECONDS / step_seconds, _TIMED_SHARE_OF_RUN * setup.total_steps)
    steps = typical_steps(setup.dataset, math.ceil(count), size)
    first_epoch_pace = stepper.time(steps, epoch=0) / len(steps)
    later_epoch_pace = stepper.time(steps, epoch=1) / len(steps)
    first_share = min(1 / epochs, 1)
    pace = first_share * first_epoch_pace + (1 - first_share) * later_epoch_pace
    return pace * setup.total_steps, max(warm_up_seconds - WARM_UP_STEPS * first_epoch_pace, 0)


def _time_validation(setup: Setup) -> float:
    """The seconds of one validation, from the time of a few of its batches."""
    samples = setup.dataset.val
    some = samples[: _VALIDATION_BATCHES * setup.batch_plan.batch_size]
    if len(some) == 0:
        return 0
    seconds = math.inf
    for _ in range(2):  # The first pass may compile, or build what the task scores with.
        began = time.perf_counter()
        evaluate(setup, setup.train_state.validated_models, some)
        seconds = time.perf_counter() - began
    return seconds * len(samples) / len(some)


def _time_distributed_training(experiment: Experiment) -> float:
    """Every distributed run starts its ranks anew, as this trial does."""
    began = time.perf_counter()
    trial = launch_trial(experiment, samples=0, memory=False)
    launch_seconds = time.perf_counter() - began
    return launch_seconds + trial.seconds_per_sample * trial.samples_per_step * trial.total_steps


def _bytes_in(tree: object) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(tree) if isinstance(leaf, np.ndarray))
