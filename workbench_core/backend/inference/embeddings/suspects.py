"""Finds the samples whose label is probably wrong.

A model's own predictions will not do, since it learns the wrong labels too. So classifiers are
cross-validated on its input and on some of its layers, and their predictions are combined. A layer
in which the model has memorised its labels has no say. If the run began with pretrained weights,
their features are used too, since they have seen none of the labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.listed_samples import listed_samples
from workbench_core.backend.inference.embeddings.layers import LayerReader
from workbench_core.backend.inference.embeddings.out_of_fold import (
    FOLDS,
    FoldClassifiers,
    draw_folds,
)
from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel
from workbench_core.backend.inference.worst import text_of
from workbench_core.backend.training.builders import make_models
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.files import is_run_file
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.embeddings import BEFORE_HEAD, MODEL_INPUT, MODEL_OUTPUT
from workbench_core.spec.protocol.labels import Suspect, SuspectList

_DEPTHS = (0.35, 0.6, 0.8)
"""The inner layers that are used, as shares of the way through the model."""
_LEAST_ODDS = 2
"""A suspect's suggested class is at least this many times as likely as its label."""
_ASSUMED_WRONG = 0.05
"""The share of wrong labels that the combination allows for, so that they do not blur it."""
_SMALLEST_CLASS = 3
"""In samples, or groups. A smaller class would look wrong, for want of others to learn it from."""
_MOST_NAMED = 5
_LEAST_GAP = 0.03
_FEWEST_HELD_OUT = 20
_ROWS_COMBINED = 5000
_ROWS_AT_ONCE = 8192
_WEAK_SKILL = 0.5


@dataclass(frozen=True)
class _Opinions:
    """What the classifiers make of each sample."""

    suggested: np.ndarray
    confidence: np.ndarray
    """The probability of `suggested`."""
    log_odds: np.ndarray
    """The log of how many times as likely `suggested` is as the label."""


def find_suspects(trained: TrainedModel, dataset: SplitDataset, progress: Progress) -> SuspectList:
    """Examines the training and validation samples. Test and held-back ones are left alone."""
    samples = np.union1d(dataset.train, dataset.validated)
    noun = "groups" if dataset.listing.groups else "samples"
    if len(np.unique(dataset.groups[samples])) < FOLDS:
        raise InputError(f"It takes at least {FOLDS} {noun} to judge their labels. Add more.")
    reader = LayerReader(trained, dataset)
    embeddings = reader.read(_layers_to_use(reader), samples, progress)
    if not embeddings.by_layer:
        raise InputError(NOT_FINITE)
    samples = embeddings.samples
    labels = dataset.labels[samples].astype(np.int64)
    folds = draw_folds(labels, dataset.groups[samples])
    classifiers = {}
    for done, layer in enumerate(list(embeddings.by_layer)):
        progress("Cross-validating", done, done + len(embeddings.by_layer))
        rows = embeddings.by_layer.pop(layer)
        classifiers[layer] = FoldClassifiers(rows, labels, folds, len(dataset.classes))

    is_trained_on = np.isin(samples, dataset.train)
    trained_on, held_out = np.flatnonzero(is_trained_on), np.flatnonzero(~is_trained_on)
    memorised = [
        layer
        for layer, each in classifiers.items()
        if layer != MODEL_INPUT and _has_memorised(each, labels, trained_on, held_out)
    ]
    honest = [each for layer, each in classifiers.items() if layer not in memorised]
    warnings = list(filter(None, [trained.failure]))
    try:
        for rows in _pretrained_embeddings(trained, dataset, samples, progress):
            honest.append(FoldClassifiers(rows, labels, folds, len(dataset.classes)))
    except TrickbenchError as error:
        warnings.append(f"The run's pretrained weights would give a better list. {error}")
    honest = honest or list(classifiers.values())[:1]  # The earliest layer has memorised least.
    opinions = _judge(honest, labels)

    too_small = _small_classes(labels, dataset.groups[samples])
    can_be_judged = ~np.isin(labels, too_small)
    doubted = np.flatnonzero(can_be_judged & (opinions.log_odds >= math.log(_LEAST_ODDS)))
    doubted = doubted[np.argsort(-opinions.log_odds[doubted], kind="stable")]
    suspects = [
        Suspect(
            **listed.model_dump(),
            suggested=dataset.classes[opinions.suggested[row]],
            confidence=float(opinions.confidence[row]),
            text=text_of(trained.task, reader.preprocessing, listed.index),
        )
        for row, listed in zip(doubted, listed_samples(dataset, samples[doubted]), strict=True)
    ]
    agreement = float(np.mean(opinions.suggested == labels))
    notes = _notes(labels, agreement, has_memorised=bool(memorised))
    if len(too_small):
        names = list_names((f"'{dataset.classes[label]}'" for label in too_small), _MOST_NAMED)
        notes.append(f"A class in fewer than {_SMALLEST_CLASS} {noun} is not judged: {names}.")
    return SuspectList(
        suspects=suspects,
        examined=len(samples),
        classes=dataset.classes,
        agreement=agreement,
        notes=[*warnings, *notes, *trained.device_warnings],
    )


def _small_classes(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A group lies in one fold, so all its samples of a class count as one."""
    classes_by_group = np.unique(np.column_stack([labels, groups]), axis=0)[:, 0]
    classes, counts = np.unique(classes_by_group, return_counts=True)
    return classes[counts < _SMALLEST_CLASS]


def _layers_to_use(reader: LayerReader) -> list[str]:
    ends = (MODEL_INPUT, BEFORE_HEAD, MODEL_OUTPUT)
    inner = [layer for layer in reader.layers if layer not in ends][:-1]
    chosen = [inner[int(depth * len(inner))] for depth in _DEPTHS if inner]
    return list(dict.fromkeys([MODEL_INPUT, *chosen, reader.last_layer]))


def _pretrained_embeddings(
    trained: TrainedModel, dataset: SplitDataset, samples: np.ndarray, progress: Progress
) -> list[np.ndarray]:
    """What the head took in before training. An earlier run's weights may know the labels."""
    weights = next(iter(trained.experiment.models.values())).weights
    if weights is None or (isinstance(weights, Path) and is_run_file(weights)):
        return []
    progress("Loading the pretrained weights", 0, 0)
    built_models = make_models(trained.task, load=True)
    models = {name: built.model.eval() for name, built in built_models.items()}
    with replace(trained, models=models, tricks=()).on(str(trained.device.current)) as untrained:
        embeddings = LayerReader(untrained, dataset).read([BEFORE_HEAD], samples, progress)
    are_the_same_samples = np.array_equal(embeddings.samples, samples)
    return list(embeddings.by_layer.values()) if are_the_same_samples else []


def _has_memorised(
    classifiers: FoldClassifiers, labels: np.ndarray, trained_on: np.ndarray, held_out: np.ndarray
) -> bool:
    """Whether a layer gives away the labels that the model was trained on, more than others."""

    def agreement(rows: np.ndarray) -> float:
        rows = _some(rows)
        return float(np.mean(classifiers.scores(rows).argmax(dim=1).numpy() == labels[rows]))

    if len(held_out) < _FEWEST_HELD_OUT:  # With nothing to compare with, only perfection tells.
        return agreement(trained_on) > 1 - _LEAST_GAP
    return agreement(trained_on) - agreement(held_out) > _LEAST_GAP


def _judge(classifiers: Sequence[FoldClassifiers], labels: np.ndarray) -> _Opinions:
    """Adds up the classifiers' scores, with the weights that best predict the labels."""

    def scores_of(rows: np.ndarray) -> Tensor:
        return torch.stack([each.scores(rows) for each in classifiers], dim=2)

    everything = np.arange(len(labels))
    fitted = _some(everything)
    weights = _best_weights(scores_of(fitted), torch.from_numpy(labels[fitted]))
    parts = []
    for start in range(0, len(labels), _ROWS_AT_ONCE):
        rows = everything[start : start + _ROWS_AT_ONCE]
        log_probabilities = (scores_of(rows) @ weights).log_softmax(dim=1)
        best, suggested = log_probabilities.max(dim=1)
        of_label = log_probabilities[np.arange(len(rows)), labels[rows]]
        parts.append((suggested.numpy(), best.exp().numpy(), (best - of_label).numpy()))
    return _Opinions(*map(np.concatenate, zip(*parts, strict=True)))


def _best_weights(scores: Tensor, labels: Tensor) -> Tensor:
    """`scores` are samples x classes x classifiers. A useless classifier gets a weight of 0."""
    count, classes, classifiers = scores.shape

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.tensor(values, dtype=scores.dtype, requires_grad=True)
        of_label = (scores @ weights).softmax(dim=1)[torch.arange(count), labels]
        likelihood = (1 - _ASSUMED_WRONG) * of_label + _ASSUMED_WRONG / classes
        # The penalty keeps the weights finite where the classes are far apart, and shares them out.
        loss = (0.02 * weights.square().sum() - likelihood.log().sum()) / count
        return loss.item(), torch.autograd.grad(loss, weights)[0].double().numpy()

    bounds = [(0, None)] * classifiers
    with torch.enable_grad():
        found = minimize(loss_and_gradient, np.ones(classifiers), jac=True, bounds=bounds)
    return torch.tensor(found.x, dtype=scores.dtype)


def _some(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _ROWS_COMBINED:
        return rows
    return np.random.default_rng(0).choice(rows, _ROWS_COMBINED, replace=False)


def _notes(labels: np.ndarray, agreement: float, has_memorised: bool) -> list[str]:
    notes = []
    if has_memorised:
        notes.append(
            "The model's later layers have learnt the training labels, right or wrong, so "
            "they were not used."
        )
    chance = np.bincount(labels).max() / len(labels)
    if agreement - chance < _WEAK_SKILL * (1 - chance):
        notes.append(
            f"Only {agreement:.0%} of the labels could be predicted from the other samples, and "
            f"the largest class alone gives {chance:.0%}. So many of these suspects are merely "
            "hard samples. A better model, such as a pretrained one, gives a better list."
        )
    return notes
