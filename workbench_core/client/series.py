"""Thins and smooths a long curve, so that drawing it costs the same at any length."""

import math

import numpy as np


def envelope(x: np.ndarray, y: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """Splits the curve into buckets, and keeps its ends and each bucket's lowest and highest point.

    Every spike therefore stays visible.
    """
    bucket_size = math.ceil(len(y) / buckets)
    if bucket_size <= 2:
        return x, y
    rest_start = len(y) // bucket_size * bucket_size
    full_buckets = y[:rest_start].reshape(-1, bucket_size)
    starts = np.arange(0, rest_start, bucket_size)
    kept = [
        starts + full_buckets.argmin(axis=1),
        starts + full_buckets.argmax(axis=1),
        [0, len(y) - 1],
    ]
    rest = y[rest_start:]
    if len(rest):
        kept.append([rest_start + rest.argmin(), rest_start + rest.argmax()])
    indices = np.unique(np.concatenate(kept))
    return x[indices], y[indices]


def smoothed(
    x: np.ndarray, y: np.ndarray, weight: float, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """An exponential moving average with bias correction, taken over the means of the buckets.

    `weight` is the decay for each point of the original curve.
    """
    bucket_size = max(math.ceil(len(y) / buckets), 1)
    starts = np.arange(0, len(y), bucket_size)
    ends = np.minimum(starts + bucket_size, len(y))
    means = np.add.reduceat(y, starts) / (ends - starts) if bucket_size > 1 else y
    decay = weight**bucket_size
    weighted_sum = 0.0
    total_weight = 0.0
    averages = []
    for mean in means.tolist():
        if math.isfinite(mean):
            weighted_sum = decay * weighted_sum + mean
            total_weight = decay * total_weight + 1
            averages.append(weighted_sum / total_weight)
        else:  # It is shown, but left out of the average: a NaN would spoil every later point.
            averages.append(mean)
    return x[ends - 1], np.array(averages)
