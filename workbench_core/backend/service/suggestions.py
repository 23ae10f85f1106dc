"""Chooses the few tricks that suit an experiment, from the situations that their entries name."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
from torch import nn

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.state import TrainState
from workbench_core.spec.catalog.trick_entry import conflicts_of
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.tricks import TrickAvailability

_MOST_SUGGESTIONS = 5
_FEW_SAMPLES = 20_000
_UNEQUAL_RATIO = 3
"""Classes are unequal if the largest has this many times the samples of the smallest."""
_LONG_RUN_STEPS = 10_000


def situations_of(task: Task, train_state: TrainState) -> list[Situation]:
    """The situations that hold for the task's experiment, the most particular first."""
    experiment, dataset = task.experiment, task.dataset
    layers = [layer for model in train_state.models.values() for layer in model.modules()]
    is_pretrained = any(model.weights for model in experiment.models.values())
    has_convolutions = any(isinstance(layer, nn.Conv2d) for layer in layers)
    is_on_gpu = train_state.device.type == "cuda"
    holds = {
        Situation.PRETRAINED: is_pretrained,
        Situation.UNEQUAL_CLASSES: _has_unequal_classes(dataset),
        Situation.NVIDIA_GPU: is_on_gpu,
        Situation.LONG_GPU_RUN: is_on_gpu and _is_long(experiment, len(dataset.train)),
        Situation.SEQUENCE_LAYERS: any(
            isinstance(layer, nn.RNNBase | nn.MultiheadAttention) for layer in layers
        ),
        Situation.UNTRAINED_CONVOLUTIONS: has_convolutions and not is_pretrained,
        Situation.CONVOLUTIONS: has_convolutions,
        Situation.FEW_SAMPLES: len(dataset.train) < _FEW_SAMPLES,
        Situation.ANY_RUN: True,
    }
    return [situation for situation in Situation if holds[situation]]


def _has_unequal_classes(dataset: SplitDataset) -> bool:
    _, counts = np.unique(dataset.labels[dataset.train], return_counts=True)
    return bool(counts.max() >= _UNEQUAL_RATIO * counts.min())


def _is_long(experiment: Experiment, samples: int) -> bool:
    train = experiment.train
    if train.steps == "auto":
        return train.epochs * samples / train.batch_size >= _LONG_RUN_STEPS
    return train.steps >= _LONG_RUN_STEPS


def suggest_tricks(
    experiment: Experiment, situations: Sequence[Situation], tricks: Sequence[TrickAvailability]
) -> dict[str, Situation]:
    """The tricks to try next, by name. Each situation gets one before any gets a second."""
    catalog = experiment.catalog
    candidates = [catalog.get(trick.name) for trick in tricks if _can_be_added(trick, experiment)]
    by_situation = [
        [(entry.name, situation) for entry in candidates if entry.suggested_for is situation]
        for situation in situations
    ]
    in_turns = [pair for pair in chain.from_iterable(zip_longest(*by_situation)) if pair]
    return dict(in_turns[:_MOST_SUGGESTIONS])


def _can_be_added(trick: TrickAvailability, experiment: Experiment) -> bool:
    """Whether it is off, and would run without a warning beside the tricks that are on."""
    is_on = trick.name in experiment.tricks or trick.name in experiment.auto_tricks
    if is_on or not trick.available or trick.reason:
        return False
    return experiment.tricks.keys().isdisjoint(conflicts_of(trick.name, experiment.catalog))
