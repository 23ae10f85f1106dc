"""Thins and smooths a long curve, so that drawing it costs the same at any length."""

import numpy as np


def envelope(x: np.ndarray, y: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest point of each bucket, so that every spike is kept."""
    size = -(-len(y) // buckets)
    if size <= 2:
        return x, y
    whole = len(y) // size * size
    rows, starts = y[:whole].reshape(-1, size), np.arange(0, whole, size)
    kept = [starts + rows.argmin(axis=1), starts + rows.argmax(axis=1), [0, len(y) - 1]]
    if whole < len(y):
        kept.append([whole + y[whole:].argmin(), whole + y[whole:].argmax()])
    index = np.unique(np.concatenate(kept))
    return x[index], y[index]


def smoothed(
    x: np.ndarray, y: np.ndarray, weight: float, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """An exponential moving average with its start debiased, over the buckets' means."""
    size = max(-(-len(y) // buckets), 1)
    starts = np.arange(0, len(y), size)
    ends = np.minimum(starts + size, len(y))
    means = np.add.reduceat(y, starts) / (ends - starts) if size > 1 else y
    decay, total, norm = weight**size, 0.0, 0.0
    averages = []
    for value in means.tolist():
        if value - value == 0:  # A NaN would poison every later point.
            total, norm = decay * total + value, decay * norm + 1
            value = total / norm
        averages.append(value)
    return x[ends - 1], np.array(averages)
