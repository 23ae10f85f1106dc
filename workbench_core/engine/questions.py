"""Answers that need torch but no training, as plain JSON values."""

import base64
import time
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from workbench_core.data import audit as auditing
from workbench_core.data import race as racing
from workbench_core.data.corpus import Corpus, open_corpus
from workbench_core.data.images import BadSample, resize
from workbench_core.data.listing import Progress
from workbench_core.data.loaders.choice import choose, obstacle
from workbench_core.data.order import epoch_order
from workbench_core.data.recipe import Recipe
from workbench_core.engine.bench import make_rig, make_task, model_shapes
from workbench_core.engine.hardware import choose_device, list_devices
from workbench_core.engine.trick_set import cautions, make_trick
from workbench_core.errors import InputError
from workbench_core.experiment.experiment import Experiment

_FRESH_SECONDS = 10
_PREVIEW_SAMPLES, _PREVIEW_EPOCHS, _PREVIEW_SIDE = 8, 3, 128
_recent: dict[object, tuple[float, Corpus]] = {}


def _corpus(experiment: Experiment, progress: Progress) -> Corpus:
    """Each edit in the window asks several questions, which need not each list the files."""
    key = (experiment.data, experiment.seed)
    if key not in _recent or time.monotonic() - _recent[key][0] > _FRESH_SECONDS:
        _recent.clear()
        corpus = open_corpus(experiment.data, experiment.seed, progress)
        _recent[key] = time.monotonic(), corpus
    return _recent[key][1]


def devices(experiment: Experiment, progress: Progress) -> dict[str, str]:
    return list_devices()


def tricks(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    """For each trick: whether it can run on this model, data and device, and its plain PyTorch."""
    task = make_task(experiment, Recipe(_corpus(experiment, progress)))
    rig, answers = make_rig(task, choose_device(experiment.train.device)), []
    for entry in experiment.catalog:
        trick = make_trick(entry, rig, task)
        answer: dict[str, Any] = {"name": entry.name, "available": False, "code": {}, "key": None}
        try:
            reason = trick.obstacle()
            answer |= {"available": not reason, "reason": reason or " ".join(cautions(trick))}
            answer["code"] = trick.code()
        except InputError as error:
            answer |= {"available": False, "reason": str(error), "key": error.key}
        answers.append(answer)
    return answers


def data(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    """What listing the source shows, without reading every sample."""
    corpus = _corpus(experiment, progress)
    loader, why = choose(corpus)
    return {
        "classes": corpus.classes,
        "samples": {name: len(samples) for name, samples in corpus.splits.items()},
        "input_shape": corpus.shape,
        "loader": obstacle(loader, corpus) or f"The loader will be {loader}. {why}",
        "warnings": corpus.warnings,
    }


def shapes(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    """For each model, the output shape and the parameter count of each node."""
    task = make_task(experiment, Recipe(_corpus(experiment, progress)))
    return {
        name: {node: vars(found) for node, found in model_shapes(task, name).items()}
        for name in experiment.models
    }


def preview(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    """Training images without augmentation, and as the first epochs will have them."""
    recipe = Recipe(corpus := _corpus(experiment, progress))
    if corpus.store.features:
        raise InputError("This data is a table of features, so there are no images to augment.")
    shown: list[dict[str, Any]] = []
    for index in epoch_order(corpus.train, corpus.seed, 0)[: 4 * _PREVIEW_SAMPLES]:
        if len(shown) < _PREVIEW_SAMPLES:
            with suppress(BadSample):
                views = [_view(recipe, index, e) for e in (None, *range(_PREVIEW_EPOCHS))]
                stack = np.stack(views)
                pixels = base64.b64encode(stack.tobytes()).decode()
                label = corpus.classes[corpus.labels[index]]
                shown.append({"label": label, "shape": stack.shape, "pixels": pixels})
    return shown


def _view(recipe: Recipe, index: int, epoch: int | None) -> np.ndarray:
    samples = np.array([index])
    pixels = recipe.cut(recipe.base(index, epoch), recipe.crop_draws(samples, epoch)[0]).copy()
    recipe.augment(torch.from_numpy(pixels)[None].permute(0, 3, 1, 2), samples, epoch)
    scale = min(_PREVIEW_SIDE / max(pixels.shape[:2]), 1)
    return resize(pixels, *(max(round(side * scale), 1) for side in pixels.shape[:2]))


def audit(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    _recent.clear()
    return auditing.audit(_corpus(experiment, progress), progress)


def race(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    last = "channels_last" in experiment.tricks
    return racing.race(
        _corpus(experiment, progress),
        experiment.train.batch_size,
        choose_device(experiment.train.device),
        torch.channels_last if last else torch.contiguous_format,
        progress,
    )


QUESTIONS = {q.__name__: q for q in (devices, tricks, data, shapes, preview, audit, race)}
