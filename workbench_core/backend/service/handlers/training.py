"""Answers the requests that train inside the service."""

import gc

import torch

from workbench_core.backend.engine.estimate import estimate_run
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.engine.hardware import choose_device, prepare_gpu
from workbench_core.backend.engine.launch import launch_trial
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.training import (
    ResumeRequest,
    TrainRequest,
    TrialRequest,
    TrialResult,
    WarmUpRequest,
)
from workbench_core.spec.protocol.whole_runs import RunEstimate, RunEstimateRequest


@handles(TrialRequest)
def trial(request: TrialRequest, progress: Progress) -> TrialResult:
    experiment = request.experiment
    if experiment.is_distributed:
        return launch_trial(experiment, request.samples, request.memory)
    dataset = preprocessing_for(experiment, progress, allow_stale=True).dataset
    try:
        return run_trial(experiment, request.samples, request.memory, Ranks(), dataset)
    except Exception as error:
        failure = explain(error, experiment)
    finally:
        # This is outside the `except` block, whose traceback would keep the trial's tensors alive.
        _free_device_memory()
    raise failure


@handles(WarmUpRequest)
def warm_up(request: WarmUpRequest, progress: Progress) -> None:
    """Takes one step with a tiny model, which starts the device, the thread pools and autograd."""
    device = choose_device(request.experiment.train.device)
    if request.experiment.is_distributed:  # Its trials run in processes of their own.
        return
    if device.type == "cuda":
        prepare_gpu(device)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(30, 8)).to(device)
    model(torch.zeros(64, 3, 32, 32, device=device)).sum().backward()
    torch.optim.AdamW(model.parameters()).step()


@handles(TrainRequest)
def train(request: TrainRequest, progress: Progress) -> Status:
    try:
        return Session(request.out).start(request.experiment)
    finally:
        _free_device_memory()


@handles(ResumeRequest)
def resume(request: ResumeRequest, progress: Progress) -> Status:
    try:
        return Session(request.run).resume()
    finally:
        _free_device_memory()


@handles(RunEstimateRequest)
def estimate(request: RunEstimateRequest, progress: Progress) -> RunEstimate:
    try:
        return estimate_run(request.experiment)
    except Exception as error:
        failure = explain(error, request.experiment)
    finally:
        _free_device_memory()
    raise failure


def _free_device_memory() -> None:
    """The service lives on, and another arm or the queue may be given its GPU next."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
