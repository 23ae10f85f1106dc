"""The service's part in studies: trials, whole runs and evaluation."""

from pathlib import Path
from typing import Any

import psutil
import torch

from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import Progress, silent
from workbench_core.backend.data.loaders.base import usable_cores
from workbench_core.backend.data.loaders.choice import choose
from workbench_core.backend.engine.builders import make_models, make_task, make_train_state
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.engine.hardware import choose_device, list_devices
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.launch import launch
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.setup import needs_pairs
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.inference import evaluate as evaluating
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.models import picture_of
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.ddp import rank_count
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.experiment import Experiment


def trial(experiment: Experiment, progress: Progress, samples: int, memory: bool) -> Any:
    if "ddp" in experiment.tricks:
        job = {"path": "", "experiment": experiment.to_toml(), "trial": [samples, memory]}
        return launch(job, experiment, StopRequest(), lambda records: None, silent)
    dataset = preprocessing_for(experiment, progress, lasting=True).dataset
    try:
        return run_trial(experiment, samples, memory, Ranks(), dataset)
    except Exception as error:
        failure = explain(error, experiment)
    # Outside the handler, whose traceback would keep the trial's tensors alive.
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    raise failure


def warm_up(experiment: Experiment, progress: Progress) -> None:
    """Starts the device, the thread pools and autograd, with a model of its own."""
    device = choose_device(experiment.train.device)
    if "ddp" not in experiment.tricks:
        model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(30, 8)).to(device)
        model(torch.zeros(64, 3, 32, 32, device=device)).sum().backward()
        torch.optim.AdamW(model.parameters()).step()


def train(experiment: Experiment, progress: Progress, out: str) -> str:
    return Session(Path(out)).start(experiment)


def parameters(experiment: Experiment, progress: Progress) -> int:
    task = make_task(experiment, preprocessing_for(experiment, progress, lasting=True))
    train_state = make_train_state(task, make_models(task, load=False), torch.device("cpu"))
    return sum(each.numel() for model in train_state.models.values() for each in model.parameters())


def ranks(experiment: Experiment, progress: Progress) -> int:
    options = experiment.tricks.get("ddp")
    return (
        rank_count(options, choose_device(experiment.train.device))
        if isinstance(options, Ddp)
        else 1
    )


def free_devices(experiment: Experiment, progress: Progress) -> list[str]:
    """Those that a queued run of the experiment may take."""
    first = choose_device(experiment.train.device)
    if first.type == "cuda" and (
        experiment.train.device in ("auto", "cuda") or "ddp" in experiment.tricks
    ):
        return [name for name in list_devices() if name.startswith("cuda")][first.index :]
    return [str(first)]


def machine(experiment: Experiment, progress: Progress) -> dict[str, Any]:
    preprocessing, device = (
        preprocessing_for(experiment, progress, lasting=True),
        choose_device(experiment.train.device),
    )
    task = make_task(experiment, preprocessing)
    train_state = make_train_state(task, make_models(task, load=False), device)
    free = (
        torch.cuda.get_device_properties(device).total_memory
        if device.type == "cuda"
        else psutil.virtual_memory().available
    )
    pairs = needs_pairs(experiment.train, preprocessing.dataset, train_state)
    return {
        "loader": choose(preprocessing.dataset)[0],
        "cores": usable_cores(),
        "free_bytes": free,
        "needs_pairs": pairs,
    }


def evaluate(experiment: Experiment, progress: Progress, run: str, split: str) -> dict[str, Any]:
    trained = TrainedModel.load(Path(run))
    return evaluating.evaluate(
        trained, preprocessing_for(trained.experiment, progress).dataset, split, progress
    )


def pictures(
    experiment: Experiment, progress: Progress, run: str, samples: list[int]
) -> list[dict[str, Any]]:
    preprocessing, found = preprocessing_for(experiment, progress, lasting=True), []
    for index in samples:
        try:
            found.append(
                {
                    "path": preprocessing.dataset.store.name(index),
                    **picture_of(preprocessing.base(index, None)),
                }
            )
        except BadSample:
            found.append({"path": preprocessing.dataset.store.name(index)})
    return found


QUESTIONS = (trial, warm_up, train, parameters, ranks, free_devices, machine, evaluate, pictures)
