"""The one global sample order, and how it is cut into steps, ranks and micro-batches."""

from dataclasses import dataclass

import numpy as np

from workbench_core.backend.data import keyed


def epoch_order(samples: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    return keyed.shuffled(samples, seed, keyed.ORDER, epoch)


def evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` distinct indices below `count`, with the first and the last among them."""
    return np.unique(np.linspace(0, count - 1, most).astype(int)).tolist()


def in_batches(samples: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(samples, range(size, len(samples), size))


@dataclass(frozen=True)
class BatchPlan:
    batch_size: int
    micro_batches: int = 1
    ranks: int = 1
    no_singles: bool = False
    """BatchNorm cannot train on one sample, so a last single joins the batch before it."""

    def step_ends(self, count: int) -> list[int]:
        """How many of an epoch's `count` samples are consumed after each of its steps."""
        per_step = self.batch_size * self.micro_batches * self.ranks
        return _ends(count, per_step, 2 * self.ranks if self.no_singles else 1)

    def shard(self, samples: np.ndarray, rank: int = 0) -> list[np.ndarray]:
        """One rank's micro-batches, out of a step's samples. All ranks get equally many."""
        size, smallest = self.batch_size * self.ranks, 2 * self.ranks if self.no_singles else 1
        rounds = np.split(samples, _ends(len(samples), size, smallest)[:-1])
        return [np.array_split(each, self.ranks)[rank] for each in rounds]


def _ends(count: int, size: int, smallest: int) -> list[int]:
    ends = list(range(size, count, size))
    if ends and count - ends[-1] < smallest:
        ends.pop()
    return [*ends, count]
