"""Answers that need torch but no training, as plain JSON values."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench_core.backend.data import audit as auditing
from workbench_core.backend.data import race as racing
from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.data.images import BadSample, resize
from workbench_core.backend.data.inventory import files_used
from workbench_core.backend.data.listing import Problem, Progress
from workbench_core.backend.data.loaders.choice import choose, unsupported_reason
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.builders import make_models, make_task, make_train_state
from workbench_core.backend.engine.hardware import choose_device, list_devices
from workbench_core.backend.engine.trick_set import make_trick, warnings
from workbench_core.backend.export import kinds
from workbench_core.backend.export.script import Script
from workbench_core.backend.inference.predict import predict, write_predictions
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.libraries import list_models
from workbench_core.backend.service import dataset_cache, models, studies
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tricks.own import Own
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.sources import GENERATED
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment

_PREVIEW_SAMPLES, _PREVIEW_EPOCHS, _PREVIEW_SIDE = 8, 3, 128


def _dataset(experiment: Experiment, progress: Progress) -> SplitDataset:
    return preprocessing_for(experiment, progress).dataset


def _task(experiment: Experiment, progress: Progress, lasting: bool = False) -> Task:
    return make_task(experiment, preprocessing_for(experiment, progress, lasting))


def devices(experiment: Experiment, progress: Progress) -> dict[str, str]:
    return list_devices()


def cuda(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    usable = [name for device, name in list_devices().items() if device.startswith("cuda")]
    return {"build": torch.version.cuda, "usable": usable}


def tricks(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    """For each trick: whether it can run on this model, data and device, and its plain PyTorch."""
    task = _task(experiment, progress, lasting=True)
    train_state, answers = (
        make_train_state(
            task, make_models(task, load=False), choose_device(experiment.train.device)
        ),
        [],
    )
    for entry in experiment.catalog:
        trick = make_trick(entry, train_state, task)
        answer: dict[str, Any] = {"name": entry.name, "available": False, "code": {}, "layers": []}
        try:
            if isinstance(trick, Own) and entry.name in experiment.tricks:
                trick.set_up()
            if reason := task.unsuited(entry.name):
                answers.append(answer | {"reason": reason})
                continue
            reason = trick.unsupported_reason()
            answer |= {"available": not reason, "reason": reason or " ".join(warnings(trick))}
            answer |= {"code": trick.code(), "layers": trick.layers_chosen()}
        except TrickbenchError as error:
            answer |= {"available": False, "reason": str(error)}
        answers.append(answer)
    return answers


def data(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    """What listing the source shows, without reading every sample."""
    dataset = _dataset(experiment, progress)
    loader, why = choose(dataset)
    return {
        "classes": dataset.classes,
        "samples": {name: len(samples) for name, samples in dataset.splits.items()},
        "input_shape": dataset.shape,
        "loader": unsupported_reason(loader, dataset) or f"The loader will be {loader}. {why}",
        "warnings": dataset.warnings,
        "origin": [GENERATED[name] for name in experiment.data.sources if name in GENERATED],
    }


def files(experiment: Experiment, progress: Progress) -> list[str]:
    return list(map(str, files_used(_dataset(experiment, progress))))


def demonstration(experiment: Experiment, progress: Progress, name: str) -> dict[str, Any]:
    return asdict(DEMONSTRATIONS.get(name).load()(experiment.seed))


def shapes(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    task = _task(experiment, progress, lasting=True)
    return {name: models.survey(task, name) for name in experiment.models}


def features(
    experiment: Experiment, progress: Progress, layer: str, run: str | None
) -> dict[str, Any]:
    return models.features(_task(experiment, progress, lasting=True), layer, run)


def code(experiment: Experiment, progress: Progress) -> str:
    return Script(experiment, preprocessing_for(experiment, progress, lasting=True).dataset).text()


def library(experiment: Experiment, progress: Progress) -> list[str]:
    return list_models(TASKS.get(experiment.task).family)


def export(
    experiment: Experiment, progress: Progress, run: str, kind: str, out: str, replace: bool = False
) -> dict[str, Any]:
    return kinds.export(Path(run), kind, Path(out), progress, replace)


def script(experiment: Experiment, progress: Progress, out: str) -> dict[str, Any]:
    """For an experiment that may never have run."""
    made = Script(experiment, _dataset(experiment, progress), load=True)
    return {"files": list(map(str, made.write(Path(out), replace=True))), "notes": made.notes}


def guesses(
    experiment: Experiment, progress: Progress, run: str, inputs: list[str]
) -> dict[str, Any]:
    return models.guesses(run, inputs, progress)


def predictions(
    experiment: Experiment,
    progress: Progress,
    run: str,
    inputs: list[str],
    out: str,
    replace: bool = False,
) -> dict[str, Any]:
    trained = TrainedModel.load(Path(run))
    problems: list[Problem] = []
    found = predict(trained, list(map(Path, inputs)), problems, progress)
    return {"count": write_predictions(trained, found, Path(out), replace), "problems": problems}


def preview(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    """Training images without augmentation, and as the first epochs will have them."""
    preprocessing = Preprocessing(dataset := _dataset(experiment, progress))
    if dataset.store.features:
        raise InputError("This data holds no images, so there is nothing to augment.")
    shown: list[dict[str, Any]] = []
    for index in epoch_order(dataset.train, dataset.seed, 0)[: 4 * _PREVIEW_SAMPLES]:
        if len(shown) < _PREVIEW_SAMPLES:
            with suppress(BadSample):
                views = [_view(preprocessing, index, e) for e in (None, *range(_PREVIEW_EPOCHS))]
                stack = np.stack(views)
                pixels = base64.b64encode(stack.tobytes()).decode()
                label = "" if dataset.targets else dataset.classes[dataset.labels[index]]
                shown.append({"label": label, "shape": stack.shape, "pixels": pixels})
    return shown


def _view(preprocessing: Preprocessing, index: int, epoch: int | None) -> np.ndarray:
    samples = np.array([index])
    pixels = preprocessing.cut(
        preprocessing.base(index, epoch), preprocessing.crop_draws(samples, epoch)[0]
    ).copy()
    preprocessing.augment(torch.from_numpy(pixels)[None].permute(0, 3, 1, 2), samples, epoch)
    scale = min(_PREVIEW_SIDE / max(pixels.shape[:2]), 1)
    return resize(pixels, *(max(round(side * scale), 1) for side in pixels.shape[:2]))


def audit(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    dataset_cache.forget()
    return auditing.audit(dataset_of(experiment, progress), progress)


def race(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    last = "channels_last" in experiment.tricks
    return racing.race(
        _dataset(experiment, progress),
        experiment.train.batch_size,
        choose_device(experiment.train.device),
        torch.channels_last if last else torch.contiguous_format,
        progress,
    )


QUESTIONS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(devices, cuda, tricks, data, preview, audit, race, files, demonstration),
        *(shapes, features, code, library, export, script, guesses, predictions),
        *studies.QUESTIONS,
    )
}
