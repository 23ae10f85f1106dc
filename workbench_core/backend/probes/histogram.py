"""Summarises one tensor as a histogram, with its dead and non-finite values counted."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

BINS = 48
MAX_BINNED = 4096
"""Larger tensors are binned from evenly spaced values. Non-finite ones are always all counted."""


def summarise(tensor: Tensor, scale: float = 1.0) -> dict[str, Any]:
    """One row of a histogram table, for `tensor / scale`. Units lie along dimension 1."""
    tensor = tensor.detach()
    if tensor.ndim < 2:
        tensor = tensor.reshape(-1, 1)
    # In memory order, so that channels_last needs no copy.
    rows = tensor.movedim(1, -1)
    values = rows.reshape(-1) if rows.is_contiguous() else tensor.reshape(-1)
    low, high = map(float, values.aminmax())
    total = values.numel()
    if not (math.isfinite(low) and math.isfinite(high)):
        values = values[values.isfinite()]
        low, high = (values.min().item(), values.max().item()) if len(values) else (0.0, 0.0)
    stride = math.ceil(len(values) / MAX_BINNED) or 1
    while math.gcd(stride, total) > 1:  # Or it would land on the same few channels and columns.
        stride += 1
    binned = values[::stride].to("cpu", torch.float32).numpy().astype(np.float64)
    # A dead unit is zero in the first sample too, which rules out nearly all of them cheaply.
    first = tensor[0].to("cpu", torch.float32).numpy().reshape(tensor.shape[1], -1)
    suspects = tensor[:, torch.from_numpy(np.flatnonzero(~first.any(axis=1)))]
    alive = suspects.to("cpu", torch.float32).numpy().any(axis=(0, *range(2, tensor.ndim)))
    dead = float((~alive).sum() / tensor.shape[1])
    bins = ((binned - low) * (BINS / (high - low or 1))).astype(np.int64).clip(0, BINS - 1)
    return {
        "counts": np.bincount(bins, minlength=BINS).astype(np.int32),
        "low": low / scale,
        "high": high / scale,
        "total": total,
        "nonfinite": total - len(values),
        "zero": float((binned == 0).mean()) if len(binned) else 0.0,
        "dead": dead,
    }
