"""Answers the requests about models: their names, their size and their layers' outputs."""

import math
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.factory import list_models
from workbench_core.backend.probes.histogram import summarise
from workbench_core.backend.probes.layers import modules_of
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import make_models, make_train_state
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.models import (
    LayerOutput,
    LayerOutputRequest,
    ModelNamesRequest,
    ParameterCountRequest,
)
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.run import open_run

_PROBED_SAMPLES = 16
_PROBED_VALUES = 2**24
"""Fewer samples are probed if they would hold more values than this."""
_MOST_MAPS = 18
_MAP_SIDE = 64
_CPU = torch.device("cpu")


@handles(ModelNamesRequest)
def model_names(request: ModelNamesRequest, progress: Progress) -> list[str]:
    return list_models(TASKS.get(request.experiment.task).family)


@handles(ParameterCountRequest)
def count_parameters(request: ParameterCountRequest, progress: Progress) -> int:
    task = task_for(request.experiment, progress)
    models = make_train_state(task, make_models(task, load=False), _CPU).models
    return sum(parameter.numel() for model in models.values() for parameter in model.parameters())


@handles(LayerOutputRequest)
def layer_output(request: LayerOutputRequest, progress: Progress) -> LayerOutput:
    task = task_for(request.experiment, progress)
    step = 0
    if request.run and (checkpoints := list_checkpoints(request.run)):
        step = checkpoints[-1].step
    elif request.run and (run := open_run(request.run)).status == "finished":
        step = run.steps  # A study's run keeps its weights, and no checkpoint.
    if request.run and step:
        models = TrainedModel.load(request.run).models
    else:
        models = {name: built.model for name, built in make_models(task).items()}
        for entry in tricks_with(Trait.CHANGES_LAYERS, request.experiment.tricks):
            for model in models.values():
                entry.load().change_layers(model, request.experiment.tricks[entry.name])
    for model in models.values():
        # An untrained BatchNorm has no statistics yet, so it uses the batch's, as in training.
        model.train(step == 0)
    batch = _probe_batch(task)
    output = _capture_output(task, models, request.layer, batch)
    histogram = summarise(output)
    label = "sample"
    if task.dataset.targets.one_class_each:
        label = f"'{task.dataset.classes[batch.data['targets'][0]]}'"
    return LayerOutput(
        step=step,
        counts=histogram["counts"].tolist(),
        low=histogram["low"],
        high=histogram["high"],
        label=label,
        maps=_feature_maps(output),
    )


def _probe_batch(task: Task) -> MicroBatch:
    samples = task.dataset.val if len(task.dataset.val) else task.dataset.train
    count = min(max(_PROBED_VALUES // math.prod(task.dataset.shape), 2), _PROBED_SAMPLES)
    with closing(make_loader("fast", task.preprocessing, _CPU, torch.contiguous_format)) as loader:
        (batch,) = loader.load([samples[:count]])
    return batch


def _capture_output(
    task: Task, models: Mapping[str, nn.Module], layer: str, batch: MicroBatch
) -> Tensor:
    """The layer's output the first time that a validation step calls it."""
    outputs = []

    def keep(module: nn.Module, inputs: object, output: Any) -> None:
        outputs.append(tree_leaves(output)[0].clone())

    with torch.no_grad(), dict(modules_of(models))[layer].register_forward_hook(keep):
        task.validation_step(models, batch.data)
    if not outputs:
        raise InputError(f"The model never calls '{layer}' itself. Choose a layer inside it.")
    return outputs[0]


def _feature_maps(output: Tensor) -> EncodedImage | None:
    """The first sample's first channels, each stretched from black to white."""
    if output.ndim not in (3, 4) or math.prod(output.shape[-2:]) <= 1:
        return None
    maps = output[:1] if output.ndim == 3 else output[0, :_MOST_MAPS]
    size = min(maps.shape[1], _MAP_SIDE), min(maps.shape[2], _MAP_SIDE)
    maps = adaptive_avg_pool2d(maps.nan_to_num(0, 0, 0), size)
    low = maps.amin((1, 2), keepdim=True)
    high = maps.amax((1, 2), keepdim=True)
    grey = (maps - low) / (high - low).clamp(min=1e-30) * 255
    return EncodedImage.from_array(grey.byte().numpy()[..., None])
