"""Compares the gradients of single batches with the gradient over all the training data."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.demonstrations.replay import Replay
from workbench_core.backend.engine.hardware import choose_device
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import Arrow, BatchGradients

_MOST_SAMPLES = 10_000
"""Of a larger data set, this many samples stand for all."""


def batch_gradients(experiment: Experiment, steps: int) -> BatchGradients:
    """Under DDP, this process computes each rank's part in turn."""
    ranks = 1
    if distribution := experiment.distribution:
        ranks = ranks_to_start(distribution, choose_device(experiment.train.device))
        tricks = {
            name: each for name, each in experiment.tricks.items() if each is not distribution
        }
        experiment = replace(experiment, tricks=tricks)
    with Replay(replace(experiment, changes=())) as replay:
        plan = replace(replay.setup.batch_plan, ranks=ranks)
        order = replay.state.sample_order(0)
        everything = order[:_MOST_SAMPLES]
        one_at_a_time = replace(plan, ranks=1)
        full = _mean_gradient(replay, one_at_a_time.shard(everything))
        if not 0 < float(full.norm()) < np.inf:
            raise InputError("The gradient at the initial weights is 0 or not finite.")
        step_arrows, part_arrows = [], []
        for samples in np.split(order, plan.step_ends(len(order))[:-1])[:steps]:
            parts = [part for rank in range(ranks) for part in plan.shard(samples, rank)]
            parts = [part for part in parts if len(part)]
            step_arrows.append(_arrow(_mean_gradient(replay, parts), full))
            if len(parts) > 1:
                part_arrows += [_arrow(_mean_gradient(replay, [part]), full) for part in parts]
    return BatchGradients(steps=step_arrows, parts=part_arrows)


def _mean_gradient(replay: Replay, parts: Sequence[np.ndarray]) -> Tensor:
    """The gradient of the mean loss over the parts, which pass through the model one by one."""
    for parameter in replay.parameters:
        parameter.grad = None
    weight = 0.0
    with closing(replay.state.load_batches(parts)) as batches:
        for batch in batches:
            if batch.size:
                loss = replay.phase.loss(replay.state.models, batch.data)
                loss.sum.backward()
                weight += float(loss.weight)
    return replay.gradient().cpu().double() / (weight or 1)


def _arrow(gradient: Tensor, full: Tensor) -> Arrow:
    along = torch.dot(gradient, full) / torch.dot(full, full)
    across = (gradient - along * full).norm() / full.norm()
    return Arrow(along=float(along), across=float(across))
