"""The size of an optimizer step, and how its samples are divided among ranks and micro-batches.

An exported script gets a copy of `BatchPlan` and `_ends`, so those two may use only NumPy.
"""

from dataclasses import dataclass

import numpy as np

from workbench_core.spec.experiment.experiment import Experiment


@dataclass(frozen=True)
class BatchPlan:
    """Divides an epoch into steps, and a step into each rank's micro-batches."""

    batch_size: int
    micro_batches: int = 1
    ranks: int = 1
    no_singles: bool = False
    """BatchNorm cannot train on one sample, so a single last sample joins the batch before it."""

    @property
    def batches_per_step(self) -> int:
        """The micro-batches of all ranks together."""
        return self.micro_batches * self.ranks

    @property
    def effective_batch(self) -> int:
        """The samples behind one optimizer step."""
        return self.batch_size * self.batches_per_step

    def step_ends(self, count: int) -> list[int]:
        """How many of an epoch's `count` samples have been used after each of its steps."""
        return _ends(count, self.effective_batch, self._smallest_part)

    def shard(self, samples: np.ndarray, rank: int = 0) -> list[np.ndarray]:
        """One rank's micro-batches, out of a step's samples. All ranks get equally many."""
        ends = _ends(len(samples), self.batch_size * self.ranks, self._smallest_part)
        return [np.array_split(part, self.ranks)[rank] for part in np.split(samples, ends[:-1])]

    @property
    def _smallest_part(self) -> int:
        return 2 * self.ranks if self.no_singles else 1


def _ends(count: int, size: int, smallest: int) -> list[int]:
    """Where each part of `size` ends. A last part below `smallest` joins the one before it."""
    ends = list(range(size, count, size))
    if ends and count - ends[-1] < smallest:
        ends.pop()
    return [*ends, count]


def batch_plan_of(experiment: Experiment, ranks: int) -> BatchPlan:
    """What an experiment asks for, on that many ranks.

    The caller gives the count, since `experiment.ranks` may be "auto" and depend on the machine.
    """
    return BatchPlan(experiment.train.batch_size, experiment.micro_batches, ranks)
