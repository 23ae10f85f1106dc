"""Summarises one tensor as a histogram, with its dead and non-finite values counted."""

import math
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

BINS = 48
MAX_BINNED = 4096
"""Larger tensors are binned from evenly spaced values. Non-finite ones are always all counted."""


class Histogram(TypedDict):
    """One row of a histogram table."""

    counts: np.ndarray
    """The number of binned values in each of `BINS` equal bins from `low` to `high`."""
    low: float
    high: float
    total: int
    nonfinite: int
    zero: float
    """The fraction of the binned values that are exactly 0."""
    dead: float
    """The fraction of the units that are 0 for every sample."""


def summarise(tensor: Tensor, scale: float = 1.0) -> Histogram:
    """The histogram of `tensor / scale`. Its units, or channels, lie along dimension 1."""
    tensor = tensor.detach()
    if tensor.ndim < 2:
        tensor = tensor.reshape(-1, 1)
    # Flatten in memory order, so that channels_last needs no copy.
    channels_last = tensor.movedim(1, -1)
    values = channels_last.reshape(-1) if channels_last.is_contiguous() else tensor.reshape(-1)
    total = values.numel()
    low, high = map(float, values.aminmax())
    if not (math.isfinite(low) and math.isfinite(high)):
        values = values[values.isfinite()]
        low, high = (values.min().item(), values.max().item()) if len(values) else (0.0, 0.0)

    binned = _on_cpu(values[:: sampling_stride(len(values), total)]).astype(np.float64)
    return Histogram(
        counts=bin_counts(binned, low, high),
        low=low / scale,
        high=high / scale,
        total=total,
        nonfinite=total - len(values),
        zero=float((binned == 0).mean()) if len(binned) else 0.0,
        dead=_dead_fraction(tensor),
    )


def sampling_stride(count: int, total: int) -> int:
    """The spacing at which `count` values are binned, which are from a tensor of `total`."""
    stride = max(math.ceil(count / MAX_BINNED), 1)
    while math.gcd(stride, total) > 1:  # A common factor would keep hitting the same channels.
        stride += 1
    return stride


def bin_counts(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """How many of the finite `values` lie in each of `BINS` equal bins from `low` to `high`."""
    bins = ((values - low) * (BINS / (high - low or 1))).astype(np.int64).clip(0, BINS - 1)
    return np.bincount(bins, minlength=BINS).astype(np.int32)


def _dead_fraction(tensor: Tensor) -> float:
    # A dead unit is zero in the first sample too, which rules out nearly all units cheaply.
    units = tensor.shape[1]
    first_sample = _on_cpu(tensor[0]).reshape(units, -1)
    suspects = tensor[:, torch.from_numpy(np.flatnonzero(~first_sample.any(axis=1)))]
    alive = _on_cpu(suspects).any(axis=(0, *range(2, tensor.ndim)))
    return float((~alive).sum() / units)


def _on_cpu(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", torch.float32).numpy()
