"""Keeps the latest listing of the data, since each edit sends several requests about it."""

import time
from contextlib import suppress
from dataclasses import dataclass

from workbench_core.backend.data.dataset import dataset_of, takes_float32, with_own_tokenizer
from workbench_core.backend.data.expected_inputs import expected_inputs
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import make_task
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Progress

_FRESH_SECONDS = 10


@dataclass(frozen=True)
class _Cached:
    preprocessing: Preprocessing
    listed_at: float


_cache: dict[object, _Cached] = {}


def preprocessing_for(
    experiment: Experiment, progress: Progress, *, allow_stale: bool = False
) -> Preprocessing:
    """The experiment's data, listed within the last few seconds.

    With `allow_stale`, a listing of any age is reused, so that the reply does not wait for one.
    """
    embedded_ids = tuple(model.embedded_ids for model in experiment.models.values())
    expected = expected_inputs(experiment)
    code = user_code.digests_of([*experiment.data.sources, experiment.data.collate])
    models = (embedded_ids, expected, takes_float32(experiment))
    options = with_own_tokenizer(experiment)
    key = (options, experiment.seed, experiment.task, models, code, _list_of(experiment))
    cached = _cache.get(key)
    if cached and (allow_stale or time.monotonic() - cached.listed_at <= _FRESH_SECONDS):
        return cached.preprocessing.with_tricks(experiment.tricks)
    evicted = list(_cache)
    if allow_stale:  # A study alternates between two experiments, so the other's listing stays.
        evicted = evicted[:-1]
    for old in evicted:
        del _cache[old]
    preprocessing = Preprocessing(dataset_of(experiment, progress), experiment.tricks)
    _cache[key] = _Cached(preprocessing, time.monotonic())
    return preprocessing


def _list_of(experiment: Experiment) -> bytes | None:
    """The text of its list of corrections, which the window edits between two requests."""
    if file := experiment.data.corrections_file:
        with suppress(OSError):  # Opening the data then says what is wrong.
            return file.read_bytes()
    return None


def task_for(experiment: Experiment, progress: Progress) -> Task:
    """The experiment's task, on a listing of any age."""
    return make_task(experiment, preprocessing_for(experiment, progress, allow_stale=True))


def clear() -> None:
    _cache.clear()
