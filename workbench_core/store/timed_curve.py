"""A run's validation score against its training time, sample by sample."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workbench_core.spec.experiment.records import Rows, row
from workbench_core.store.contents import RunContents
from workbench_core.store.sample_scores import Part, SampleScores

_SAMPLES = "timed_curve/samples"
_POINTS = "timed_curve/points"
_RECORDED_PARTS: tuple[Part, ...] = ("all", "held_back")


@dataclass(frozen=True)
class TimedCurve:
    """The main metric at several points of one run."""

    seconds: np.ndarray
    """The training time up to each point."""
    samples: np.ndarray
    groups: np.ndarray
    values: np.ndarray
    """A row for each point. Like `samples` and `groups`, a row is as in `SampleScores`."""

    @property
    def scores(self) -> np.ndarray:
        return self.values.mean(axis=1, dtype=np.float64)

    @property
    def last_point(self) -> SampleScores:
        return SampleScores(self.samples, self.groups, self.values[-1].astype(np.float64))


def samples_rows(step: int, samples: np.ndarray, groups: np.ndarray) -> Rows:
    """The record of which samples the points have a value for. They are in rising order."""
    steps = np.full(len(samples), step, np.int64)
    return Rows(_SAMPLES, {"step": steps, "sample": samples, "group": groups})


def point_row(
    step: int, seconds: float, samples: np.ndarray, scores: Mapping[Part, SampleScores]
) -> Rows:
    """The record of one point. A part has NaN for each of `samples` that it did not score."""
    columns = {}
    for part in _RECORDED_PARTS:
        values = np.full(len(samples), np.nan, np.float32)
        if part in scores:
            values[np.searchsorted(samples, scores[part].samples)] = scores[part].values
        columns[str(part)] = values
    return row(_POINTS, step, seconds=seconds, **columns)


def read_timed_curve(contents: RunContents, part: Part) -> TimedCurve | None:
    """The curve on `all` or `held_back`, without any point whose score is not a finite number.

    Returns None if the run recorded no curve, or if that leaves no point.
    """
    if _POINTS not in contents.tables:
        return None
    points = contents.tables[_POINTS]
    is_finite = np.isfinite(points[part])
    scored = is_finite.any(axis=0)
    complete = is_finite[:, scored].all(axis=1)
    if not scored.any() or not complete.any():
        return None
    samples = contents.tables[_SAMPLES]
    return TimedCurve(
        seconds=points["seconds"][complete],
        samples=samples["sample"][scored],
        groups=samples["group"][scored],
        values=points[part][complete][:, scored],
    )


def read_training_clock(contents: RunContents) -> tuple[np.ndarray, np.ndarray]:
    """The step and the training time at each point, from the first step to the last."""
    points = contents.tables[_POINTS]
    return points["step"], points["seconds"]
