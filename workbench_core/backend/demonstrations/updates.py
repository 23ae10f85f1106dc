"""Measures an optimizer's steps in a replay: their gradients, their sizes and where they land."""

import math
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.demonstrations.replay import Replay, evenly_spaced
from workbench_core.backend.probes.layers import weights_of
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol.replays import (
    Landings,
    LastLosses,
    Spectrum,
    UsedGradients,
    WeightSteps,
)

_WEIGHTS_SHOWN = 600
_STEPS_AVERAGED = 10
_FIXED_SAMPLES = 1024
_DIVERGED = "The loss stopped being finite before the step that this view measures."


class _GradientTap:
    """Keeps the latest step's gradient, both before and after the tricks have changed it."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self.own = self.used = replay.gradient()
        replay.state.before_update.insert(0, self._keep_own)
        replay.state.before_update.append(self._keep_used)

    def _keep_own(self, phase: Phase, loss: Tally) -> None:
        if phase is self._replay.phase:
            self.own = self._replay.gradient()

    def _keep_used(self, phase: Phase, loss: Tally) -> None:
        if phase is self._replay.phase:
            self.used = self._replay.gradient()


def used_gradients(replay: Replay) -> UsedGradients:
    tap = _GradientTap(replay)
    steps, lengths, angles = [], [], []
    for step in replay.steps():
        own, used = tap.own.cpu().double(), tap.used.cpu().double()
        length = float(used.norm())
        both_lengths = length * float(own.norm())
        if 0 < both_lengths < math.inf:
            steps.append(step)
            lengths.append(length)
            angles.append(math.degrees(math.acos(np.clip(float(own @ used) / both_lengths, -1, 1))))
    return UsedGradients(steps=steps, lengths=lengths, angles=angles)


def weight_steps(replay: Replay, steps: int) -> WeightSteps:
    tap = _GradientTap(replay)
    weights = [evenly_spaced(replay.weights(), _WEIGHTS_SHOWN)]
    gradients = []
    for _ in replay.steps(steps):
        weights.append(evenly_spaced(replay.weights(), _WEIGHTS_SHOWN))
        gradients.append(evenly_spaced(tap.used, _WEIGHTS_SHOWN))
    if not gradients:
        raise InputError(_DIVERGED)
    return WeightSteps(
        gradients=_root_mean_square(torch.stack(gradients)),
        updates=_root_mean_square(torch.stack(weights).diff(dim=0)),
    )


def _root_mean_square(rows: Tensor) -> list[float]:
    return rows.cpu().double().square().mean(dim=0).sqrt().tolist()


def landings(replay: Replay, last_step: int, rates: tuple[float, ...]) -> Landings:
    """Stretches each of the last steps to the length that each of the rates would give it."""
    last_step = min(last_step, replay.setup.total_steps)
    measured_steps, rows = [], []
    before = replay.weights()
    for step in replay.steps(last_step):
        after = replay.weights()
        if step > last_step - _STEPS_AVERAGED and replay.rate > 0:
            row = []
            for rate in (0, *rates):
                replay.set_weights(before + (after - before) * (rate / replay.rate))
                row.append(replay.loss_on(replay.batches))
            replay.set_weights(after)
            measured_steps.append(step)
            rows.append(row)
        before = after
    if not rows:
        raise InputError("This view needs steps with a finite loss and a learning rate above 0.")
    loss_before, *losses = np.mean(rows, axis=0).tolist()
    return Landings(
        first_step=measured_steps[0],
        last_step=measured_steps[-1],
        loss_before=loss_before,
        rates=list(rates),
        losses=losses,
    )


def last_losses(replay: Replay, count: int) -> LastLosses:
    samples = np.random.default_rng(0).permutation(replay.setup.dataset.train)[:_FIXED_SAMPLES]
    parts = np.array_split(samples, math.ceil(len(samples) / replay.setup.batch_plan.batch_size))
    with closing(replay.state.load_batches(parts)) as loaded:
        fixed_batches = [batch for batch in loaded if batch.size]
    steps, losses = [], []
    for step in replay.steps():
        if step > replay.setup.total_steps - count:
            steps.append(step)
            losses.append(replay.loss_on(fixed_batches))
    return LastLosses(steps=steps, losses=losses)


def spectrum(replay: Replay, layer: str, step: int) -> Spectrum:
    """A convolution's update counts as a matrix with one row for each filter."""
    matrices = {
        name: parameters[0]
        for name, parameters in weights_of(replay.state.models).items()
        if parameters[0].ndim >= 2
    }
    layer = layer or max(matrices, key=lambda name: matrices[name].numel(), default="")
    if layer not in matrices:
        raise InputError(f"There is no weight matrix in '{layer}'. {suggest(layer, matrices)}")
    weight = matrices[layer].detach()
    before = weight.clone()
    update, last_step = None, 0
    for taken in replay.steps(step):
        update, last_step = weight - before, taken
        before = weight.clone()
    if update is None or not update.isfinite().all():
        raise InputError(_DIVERGED)
    values = torch.linalg.svdvals(update.flatten(1).cpu().double())
    return Spectrum(layer=layer, step=last_step, values=values.tolist())
