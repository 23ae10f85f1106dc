"""Seeds the global random generators that a user's `Dataset` may draw from.

Exported scripts hold copies of these definitions.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from workbench_core.backend.data import keyed


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@contextmanager
def restoring_generators() -> Iterator[None]:
    """Whatever is drawn or seeded inside leaves the training's random numbers as they were."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the generators, and restores them after."""
    with restoring_generators():
        seed_generators(seed)
        yield


def item_seeds(samples: np.ndarray, seed: int, epoch: int | None) -> list[int]:
    """The seed that each sample is read with. Without an epoch, it is the same in every run."""
    keys = (0, keyed.USER) if epoch is None else (seed, keyed.USER, epoch)
    return (keyed.uniform(samples, *keys) * 2**32).astype(np.int64).tolist()
