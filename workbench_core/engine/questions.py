"""Answers that need torch but no training, as plain JSON values."""

from typing import Any

from workbench_core.catalog.tricks import TRICKS
from workbench_core.data.corpus import open_corpus
from workbench_core.data.listing import Progress
from workbench_core.engine.hardware import choose_device, list_devices
from workbench_core.engine.setup import make_task, model_shapes
from workbench_core.experiment.experiment import Experiment


def devices(experiment: Experiment, progress: Progress) -> dict[str, str]:
    return list_devices()


def tricks(experiment: Experiment, progress: Progress) -> list[dict[str, Any]]:
    """For each trick: whether it can run on the experiment's device, and its plain PyTorch."""
    device, answers = choose_device(experiment.train.device), []
    for entry in TRICKS:
        trick = entry.load()(experiment.tricks.get(entry.name) or entry.options(), device)
        obstacle = trick.obstacle()
        answers.append(
            {
                "name": entry.name,
                "available": obstacle is None,
                "reason": obstacle or trick.caution() or "",
                "code": trick.code(),
            }
        )
    return answers


def shapes(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    """The data's sizes, and the output shape and parameter count of each model's nodes."""
    corpus = open_corpus(experiment.data, experiment.seed, progress)
    task = make_task(experiment, corpus)
    return {
        "classes": corpus.classes,
        "samples": {name: len(getattr(corpus, name)) for name in ("train", "val", "test")},
        "input_shape": corpus.shape,
        "warnings": corpus.warnings,
        "models": {
            name: {node: vars(found) for node, found in model_shapes(task, name).items()}
            for name in experiment.models
        },
    }


QUESTIONS = {question.__name__: question for question in (devices, tricks, shapes)}
