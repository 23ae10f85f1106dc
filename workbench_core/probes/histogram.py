"""Summarises one tensor as a histogram, with its dead and non-finite values counted."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

BINS = 48
MAX_BINNED = 8192
"""Larger tensors are binned from evenly spaced values. Non-finite ones are always all counted."""


def summarise(tensor: Tensor, scale: float = 1.0) -> dict[str, Any]:
    """One row of a histogram table, for `tensor / scale`. Units lie along dimension 1."""
    tensor = tensor.detach()
    if tensor.ndim < 2:
        tensor = tensor.reshape(-1, 1)
    # In memory order, so that channels_last needs no copy.
    rows = tensor.movedim(1, -1)
    values = rows.reshape(-1) if rows.is_contiguous() else tensor.reshape(-1)
    others = [dim for dim in range(tensor.ndim) if dim != 1]
    if rows.is_contiguous():
        tensor, others = values.view(-1, tensor.shape[1]), [0]
    lows, highs = tensor.amin(others), tensor.amax(others)
    dead = ((lows == 0) & (highs == 0)).float().mean().item()
    low, high, total = lows.min().item(), highs.max().item(), values.numel()
    if not (math.isfinite(low) and math.isfinite(high)):
        values = values[values.isfinite()]
        low, high = (values.min().item(), values.max().item()) if len(values) else (0.0, 0.0)
    stride = math.ceil(len(values) / MAX_BINNED) or 1
    while math.gcd(stride, total) > 1:  # Or it would land on the same few channels and columns.
        stride += 1
    binned = values[::stride].to("cpu", torch.float32).numpy().astype(np.float64)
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
