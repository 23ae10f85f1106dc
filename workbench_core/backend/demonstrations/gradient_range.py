"""Measures the sizes of the first step's gradients, and how many a 16-bit type rounds to 0."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.demonstrations.rehearsal import first_batches
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import first_samples, leaving_no_trace
from workbench_core.backend.training.state import Context, TrainState
from workbench_core.spec.protocol.step_traces import GradientRange

_BINS_PER_DECADE = 4
_FORMAT_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32"}


def measure_gradient_range(setup: Setup) -> GradientRange:
    state = setup.train_state
    batches = first_batches(setup)
    scale = state.scaler.get_scale()
    exact = np.abs(_gradients(state, batches, nullcontext, 1.0))
    computed = _gradients(state, batches, state.autocast, scale)
    # A gradient that is 0 in fp32 too, as behind an inactive ReLU, has not been lost.
    has_size = np.isfinite(exact) & (exact > 0)
    edges, shares = _histogram(np.log10(exact[has_size]) + math.log10(scale))
    dtype = torch.float32
    with state.autocast():
        if torch.is_autocast_enabled(state.device.type):
            dtype = torch.get_autocast_dtype(state.device.type)
    limits = torch.finfo(dtype)
    return GradientRange(
        number_format=_FORMAT_NAMES[dtype],
        smallest=limits.smallest_normal * limits.eps,
        largest=limits.max,
        scale=scale,
        edges=edges,
        shares=shares,
        lost=float((computed[has_size] == 0).mean()) if has_size.any() else 0.0,
    )


def _gradients(
    state: TrainState, batches: list[MicroBatch], autocast: Callable[[], Context], scale: float
) -> np.ndarray:
    """The gradient of the scaled mean loss of the first phase, for every weight that it trains."""
    phase = state.phases[0]
    weights = [each for each in state.parameters(phase) if each.requires_grad]
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    samples = sum(batch.size for batch in batches)
    with leaving_no_trace(state.models.values(), state.device):  # Both passes draw alike.
        for batch in batches:
            with autocast():
                loss = phase.loss(state.models, first_samples(batch.data, batch.size))
            (loss.sum / samples * scale).backward()
    gradients = [each.grad.flatten() for each in weights if each.grad is not None]
    return torch.cat(gradients).float().cpu().numpy()


def _histogram(exponents: np.ndarray) -> tuple[list[float], list[float]]:
    if not len(exponents):
        return [], []
    low, high = math.floor(exponents.min()), math.floor(exponents.max()) + 1
    counts, edges = np.histogram(exponents, (high - low) * _BINS_PER_DECADE, (low, high))
    return edges.tolist(), (counts / len(exponents)).tolist()
