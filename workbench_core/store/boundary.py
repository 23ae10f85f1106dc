"""The decision boundary of a classifier of two features, as a run file holds it."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from workbench_core.spec.experiment.records import Fact, Rows, row
from workbench_core.store.contents import RunContents

AXES_FACT = "boundary_axes"
FRAMES = "boundary/frames"
POINTS = "boundary/points"
_SURE = 255
"""A probability is stored in one byte, in which this stands for 1."""


@dataclass(frozen=True)
class Plane:
    """The part of the plane of two features that a run's frames cover, in the data's own units."""

    names: list[str]
    low: list[float]
    high: list[float]
    samples: list[int]
    """The sizes of the training and the validation split, of which not all may be recorded."""

    def centres(self, axis: int, cells: int) -> np.ndarray:
        """The middles of that many equal cells along the first or the second feature."""
        width = (self.high[axis] - self.low[axis]) / cells
        return self.low[axis] + width * (np.arange(cells) + 0.5)

    def grid(self, cells: int) -> np.ndarray:
        """The middle of each of `cells` x `cells` cells, row by row, as samples in float32."""
        columns, rows = np.meshgrid(self.centres(0, cells), self.centres(1, cells))
        return np.stack([columns.ravel(), rows.ravel()], axis=1).astype(np.float32)

    def to_fact(self) -> Fact:
        return Fact(AXES_FACT, asdict(self))


class Points(NamedTuple):
    """Some samples of one split, in a random order."""

    positions: np.ndarray
    """Samples x 2."""
    labels: np.ndarray

    def first(self, count: int) -> "Points":
        return Points(self.positions[:count], self.labels[:count])


@dataclass(frozen=True)
class Boundary:
    """What the model predicted all over the plane after one step, and the samples."""

    step: int
    plane: Plane
    classes: list[str]
    prediction: np.ndarray
    """The likeliest class of each cell. Columns follow the first feature, and rows the second."""
    confidence: np.ndarray
    """The probability of that class. It is 0 where the model's output was not finite."""
    training: Points
    validation: Points

    @property
    def sureness(self) -> np.ndarray:
        """The confidence on a scale from 0, where all classes are equally likely, to 1."""
        chance = 1 / len(self.classes)
        return np.clip((self.confidence - chance) / (1 - chance), 0, 1)


def frame_row(step: int, probabilities: np.ndarray) -> Rows:
    """`probabilities` is rows x columns x classes."""
    probabilities = np.nan_to_num(probabilities, nan=0.0)
    index_type = np.min_scalar_type(probabilities.shape[2] - 1)
    return row(
        FRAMES,
        step,
        prediction=probabilities.argmax(axis=2).astype(index_type),
        confidence=np.rint(probabilities.max(axis=2) * _SURE).astype(np.uint8),
    )


def point_rows(step: int, split: int, samples: np.ndarray, points: Points) -> Rows:
    """`split` is 0 for training and 1 for validation."""
    columns: dict[str, np.ndarray] = {
        "step": np.full(len(samples), step, np.int64),
        "sample": samples.astype(np.int64),
        "split": np.full(len(samples), split, np.int8),
        "position": points.positions.astype(np.float32),
        "label": points.labels.astype(np.int64),
    }
    return Rows(POINTS, columns)


def frame_steps(run: RunContents) -> np.ndarray:
    """The steps after which the run has recorded its boundary."""
    return run.tables[FRAMES]["step"] if FRAMES in run.tables else np.empty(0, np.int64)


def latest_boundary(run: RunContents) -> Boundary | None:
    """The newest frame, or None if the run has none. Use `run.until(step)` for an earlier one."""
    frames = run.tables.get(FRAMES)
    if frames is None or AXES_FACT not in run.facts:
        return None
    return Boundary(
        step=int(frames["step"][-1]),
        plane=Plane(**run.facts[AXES_FACT]),
        classes=run.facts["plan"]["classes"],
        prediction=frames["prediction"][-1],
        confidence=frames["confidence"][-1] / _SURE,
        training=_points(run, 0),
        validation=_points(run, 1),
    )


def _points(run: RunContents, split: int) -> Points:
    table = run.tables.get(POINTS)
    if table is None:  # The run began in a release that recorded no boundary.
        return Points(np.empty((0, 2), np.float32), np.empty(0, np.int64))
    rows = table["split"] == split
    return Points(table["position"][rows], table["label"][rows])
