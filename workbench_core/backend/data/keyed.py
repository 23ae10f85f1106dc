"""Random draws that depend only on their keys, never on what was drawn before.

The arithmetic is SplitMix64's, so the draws stay the same across library versions.
"""

import numpy as np

ORDER, SPLIT, SHARE, AUGMENT, USER, MIXUP, CUTMIX, NOISE, HALF, BALANCE = range(10)
"""The key that follows the seed. Each use of randomness has its own, to keep them independent."""


def _mix(x: np.ndarray) -> np.ndarray:
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def uniform(samples: np.ndarray, *keys: int) -> np.ndarray:
    """One number in [0, 1) for each sample index."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = _mix(state ^ np.uint64(key))
    return (_mix(state ^ _mix(samples.astype(np.uint64))) >> np.uint64(11)) / 2.0**53


def shuffled(samples: np.ndarray, *keys: int) -> np.ndarray:
    """The samples in a random order that the keys decide."""
    return samples[np.argsort(uniform(samples, *keys), kind="stable")]
