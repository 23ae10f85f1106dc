"""What a pass over some samples found: each metric, on all of them and sample by sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.halves import is_held_back
from workbench_core.backend.tasks.base import Tables, Tally, Task, ValidationOutput
from workbench_core.backend.tasks.inspection import Results
from workbench_core.backend.tasks.metrics import Mean, Metric
from workbench_core.store.sample_scores import Part, SampleScores
from workbench_core.studies.evaluation.labels import LabelScores


@dataclass(frozen=True)
class Shard:
    """The outputs of one rank's batches, off the device."""

    batches: list[np.ndarray]
    """The samples of each batch."""
    means: dict[str, Mean]
    batch_means: set[str]
    """The names of the means that the task gave only for whole batches."""
    raw: list[Any]

    @classmethod
    def of(cls, batches: list[np.ndarray], outputs: Sequence[ValidationOutput]) -> "Shard":
        """Fetches each metric from the device at once, however many batches there are."""
        sizes = np.array([len(batch) for batch in batches])
        means = {}
        batch_means = set()
        for name, first in outputs[0].means.items():
            found = [output.means[name] for output in outputs]
            if isinstance(first, Tally):
                sums, weights = (_by_sample(part, sizes) for part in zip(*found, strict=True))
                if first.sum.ndim == 0:
                    batch_means.add(name)
            else:
                sums, weights = _by_sample(found, sizes), np.ones(sizes.sum())
            means[name] = Mean(sums, weights)
        raw = [output.raw for output in outputs if output.raw is not None]
        return cls(batches, means, batch_means, raw)


def _by_sample(numbers: Sequence[Any], sizes: np.ndarray) -> np.ndarray:
    """Joins each batch's numbers. One number for a whole batch is shared out evenly."""
    tensors: list[Tensor] = [torch.as_tensor(number) for number in numbers]
    joined = torch.hstack(tensors).cpu().double().numpy()
    if tensors[0].ndim == 0:
        return np.repeat(joined / sizes, sizes)
    return joined.reshape(sizes.sum())


class Validation:
    """The scores of some models on the readable ones among some samples.

    Every rank holds the same one. Nothing is computed before it is asked for, and asking involves
    no other rank.
    """

    def __init__(self, task: Task, shards: Sequence[Shard]) -> None:
        self._task = task
        self._shards = shards
        self._batches = [batch for shard in shards for batch in shard.batches]
        self.raw = [each for shard in shards for each in shard.raw]
        """Each batch's `ValidationOutput.raw`."""
        self.samples = np.concatenate([np.zeros(0, np.int64), *self._batches])
        """The samples that could be read, in the order they were scored."""

    @property
    def is_finite(self) -> bool:
        """Whether every sample's loss, and every other mean, is a finite number."""
        means = [mean for shard in self._shards for mean in shard.means.values()]
        return all(np.isfinite(mean.sums).all() for mean in means)

    def joined(self, other: "Validation") -> "Validation":
        """This validation, and one of the same models on other samples, as one."""
        return Validation(self._task, [*self._shards, *other._shards])

    def scores(self, part: Part = "all") -> dict[str, float]:
        """Every metric on the samples of that part. It is empty if there are none."""
        rows = self._rows(part)
        if not len(rows):
            return {}
        return {name: metric.score(rows) for name, metric in self._metrics.items()}

    def sample_scores(self, name: str = "", part: Part = "all") -> SampleScores | None:
        """A metric, by default the main one, for each sample of the part. None if it has none.

        If the task has the metric only for whole batches, then each batch counts as a group.
        """
        rows = self._rows(part)
        if not len(rows):
            return None
        name = name or self._task.entry.main_metric.removeprefix("val/")
        groups = self._task.dataset.groups[self.samples]
        if name in self._shards[0].batch_means:
            groups = np.concatenate([np.full_like(batch, batch[0]) for batch in self._batches])
        return SampleScores(self.samples[rows], groups[rows], self._metrics[name].values(rows))

    def sample_scores_by_part(self) -> dict[Part, SampleScores]:
        """The main metric for each sample, in each part that has any."""
        found = {part: self.sample_scores(part=part) for part in get_args(Part)}
        return {part: scores for part, scores in found.items() if scores is not None}

    def label_scores(self) -> LabelScores:
        """The scores on each label, if the task has any."""
        return self._task.label_scores(self.raw, self._task.dataset.groups[self.samples])

    def results(self) -> Results:
        """All that was found, for the task to look into."""
        groups = self._task.dataset.groups[self.samples]
        return Results(self.raw, self._metrics, self.samples, groups)

    def pictures(self) -> Tables:
        """What the monitor shows of this validation."""
        return self._task.visualize(self.raw) if self.raw else {}

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        metrics = self._task.compute_metrics(self.raw) if self.raw else {}
        for name in self._shards[0].means:
            means = [shard.means[name] for shard in self._shards]
            sums = np.concatenate([mean.sums for mean in means])
            metrics[name] = Mean(sums, np.concatenate([mean.weights for mean in means]))
        return metrics

    def _rows(self, part: Part) -> np.ndarray:
        """The positions of a part's samples, ordered by the samples' indices."""
        rows = np.argsort(self.samples, kind="stable")
        if part == "all":
            return rows
        held_back = is_held_back(self._task.dataset.groups[self.samples[rows]])
        return rows[held_back] if part == "held_back" else rows[~held_back]
