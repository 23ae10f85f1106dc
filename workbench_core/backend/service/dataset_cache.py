"""Keeps the last listing of the data: each edit asks several questions about the same files."""

import time

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.experiment.experiment import Experiment

_FRESH_SECONDS = 10
_recent: dict[object, tuple[float, Preprocessing]] = {}


def preprocessing_for(
    experiment: Experiment, progress: Progress, lasting: bool = False
) -> Preprocessing:
    """A `lasting` question, for which an old listing will do, never waits for a new one."""
    key = (experiment.data, experiment.seed, experiment.task)
    if key not in _recent or (not lasting and time.monotonic() - _recent[key][0] > _FRESH_SECONDS):
        for stale in list(_recent)[: -1 if lasting else None]:  # A race has two arms.
            del _recent[stale]
        preprocessing = Preprocessing(dataset_of(experiment, progress))
        _recent[key] = time.monotonic(), preprocessing
    return _recent[key][1]


def forget() -> None:
    _recent.clear()
