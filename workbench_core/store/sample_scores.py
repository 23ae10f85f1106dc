"""A run's score sample by sample, from which studies tell how far the samples decided it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench_core.spec.experiment.records import Rows
from workbench_core.store.contents import RunContents

Part = Literal["all", "choosing", "held_back"]
"""The whole validation split, or one of its two halves."""
PART_NAMES: dict[Part, str] = {
    "all": "all validation samples",
    "choosing": "choosing half",
    "held_back": "held-back half",
}

_TABLES = "sample_scores"
HELD_BACK_METRICS = "metrics/held_back"
"""The group of tables in which a run with `data.hold_back` records that half's scores."""


@dataclass(frozen=True)
class SampleScores:
    """One metric of one model on some samples, with a value for each sample."""

    samples: np.ndarray
    """Indices into the data, in rising order."""
    groups: np.ndarray
    """Each sample's group, numbered alike for every seed. Without groups, these are `samples`."""
    values: np.ndarray
    """The samples' own scores, if the metric is a mean.

    For any other metric, such as mIoU, they are pseudo-values: their mean is the exact score, and
    the standard error of their mean is that of the score.
    """

    @property
    def score(self) -> float:
        """The metric on all of these samples."""
        return float(self.values.mean())

    def to_rows(self, table: str, step: int) -> Rows:
        """The rows that record these scores in a table of the run file."""
        steps = np.full(len(self.samples), step, np.int64)
        columns = {"sample": self.samples, "group": self.groups, "value": self.values}
        return Rows(table, {"step": steps, **columns})


def count_scored(runs: Sequence[SampleScores]) -> tuple[int, int]:
    """The numbers of different samples, and of different groups, that the runs were scored on."""
    if not runs:
        return 0, 0
    samples = np.unique(np.concatenate([run.samples for run in runs]))
    groups = np.unique(np.concatenate([run.groups for run in runs]))
    return len(samples), len(groups)


def table_of(part: Part) -> str:
    """The name of the table that holds a part's scores."""
    return f"{_TABLES}/{part}"


def read_sample_scores(contents: RunContents, part: Part) -> SampleScores | None:
    """The main metric of the run's resulting weights on a part of its validation split.

    Returns None if the run has not finished, if the part has no readable sample, or if the release
    that trained the run did not record these scores.
    """
    table = contents.tables.get(table_of(part))
    if table is None:
        return None
    return SampleScores(table["sample"], table["group"], table["value"])


def forget_final_scores(contents: RunContents) -> None:
    """Removes the scores of the resulting weights from a run that is about to go on."""
    for name in list(contents.tables):
        if name.startswith((f"{_TABLES}/", f"{HELD_BACK_METRICS}/")):
            del contents.tables[name]
