"""Reads samples that are two numbers as points, and finds the part of the plane that they fill."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data import keyed
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.problems import BadSample
from workbench_core.store.boundary import Plane, Points

MOST_POINTS = 2000
"""Of each split."""
_MARGIN = 0.06


class SplitPoints(NamedTuple):
    """Some samples of a split, by their indices in the data and as points."""

    samples: np.ndarray
    points: Points


def survey_plane(dataset: SplitDataset) -> tuple[Plane, list[SplitPoints]]:
    """The plane, and the points of the training and the validation split.

    The dataset's inputs must have `plane_names`. Samples that are held back are not looked at.
    """
    names = dataset.inputs.plane_names
    assert names is not None
    splits = [_read(dataset, dataset.train), _read(dataset, dataset.validated)]
    positions = np.concatenate([split.points.positions for split in splits]).astype(float)
    low, high = positions.min(axis=0), positions.max(axis=0)
    margin_if_constant = np.maximum(1, _MARGIN * abs(low))
    margin = np.where(high > low, _MARGIN * (high - low), margin_if_constant)
    sizes = [len(dataset.train), len(dataset.validated)]
    return Plane(list(names), (low - margin).tolist(), (high + margin).tolist(), sizes), splits


def _read(dataset: SplitDataset, split: np.ndarray) -> SplitPoints:
    """Some readable samples, in a random order that is the same in every session."""
    rows = {}
    for sample in keyed.shuffled(split, keyed.ORDER)[:MOST_POINTS].tolist():
        with suppress(BadSample):
            row = dataset.read(sample)
            if np.isfinite(row).all():
                rows[sample] = row
    samples = np.array(list(rows), np.int64)
    positions = np.array(list(rows.values()), np.float32).reshape(-1, 2)
    return SplitPoints(samples, Points(positions, dataset.labels[samples]))
