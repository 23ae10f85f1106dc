"""Checks that an experiment's training step fits in memory, before its models are built."""

import math
from contextlib import suppress
from dataclasses import replace

import torch
from torch import nn

from workbench_core.backend.data.batch_memory import ModelBytes, StepMemory
from workbench_core.backend.data.loaders.choice import choose, unsupported_reason
from workbench_core.backend.data.memory import memory_of
from workbench_core.backend.models.activations import measure_activations
from workbench_core.backend.models.measuring import BYTES_PER_VALUE
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.builders import make_models
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS

# A model's activations, as a multiple of its input. ResNet-50's are about 140 times.
_USUAL_GROWTH = 200
_LARGEST_GROWTH = 1000

# What a step takes at its peak, as a multiple of the weights and of the saved activations.
_PEAK_WEIGHTS = 8  # Gradients, two moments, and the copies that a checkpoint makes.
_PEAK_ACTIVATIONS = 2

_FLATTENED_FEATURES = 2**15
"""A linear layer with this many inputs is taken to read a flattened image."""


def check_memory(task: Task, device: torch.device, ranks: int = 1) -> None:
    """Raises `InputError` if a step cannot fit. It measures the models only if it might not."""
    experiment, dataset = task.experiment, task.dataset
    loader, _ = choose(dataset)
    if unsupported_reason(loader, dataset):
        return  # Making the loader will say so.
    step = StepMemory(
        dataset, loader, device, experiment.train.batch_size, experiment.micro_batches, ranks
    )
    input_bytes = BYTES_PER_VALUE * math.prod(dataset.shape)
    largest_needs = step.needs(ModelBytes(per_sample=_LARGEST_GROWTH * input_bytes))
    if all(need <= memory.total for memory, need in largest_needs.items()):
        return
    at_least, at_most = _model_bytes(task)
    replace(step, at_least=at_least, at_most=at_most).check()


def generous_step_bytes(task: Task, device: torch.device, ranks: int) -> float:
    """A generous estimate of what a step takes on a GPU, which the data must leave free."""
    experiment, dataset = task.experiment, task.dataset
    step = StepMemory(
        dataset, "fast", device, experiment.train.batch_size, experiment.micro_batches, ranks
    )
    with forked_rng(device):  # Whether the models are measured must not change the run.
        _, at_most = _model_bytes(task)
    return step.needs(at_most)[memory_of(device)]


def _model_bytes(task: Task) -> tuple[ModelBytes, ModelBytes]:
    """Like `_measure`, with the usual figures for models that cannot be built."""
    if models := _models_to_measure(task):
        return _measure(task, models)
    input_bytes = BYTES_PER_VALUE * math.prod(task.dataset.shape)
    return ModelBytes(), ModelBytes(per_sample=_PEAK_ACTIVATIONS * _USUAL_GROWTH * input_bytes)


def _models_to_measure(task: Task) -> dict[str, nn.Module]:
    """The task's models, or none if one has a fault, which building it for the run will name."""
    for device in ("meta", "cpu"):  # Some constructors need real values.
        with suppress(Exception), torch.device(device):
            return {name: built.model for name, built in make_models(task, load=False).items()}
    return {}


def _measure(task: Task, models: dict[str, nn.Module]) -> tuple[ModelBytes, ModelBytes]:
    """What the models are sure to take in a step, and a generous estimate of it."""
    tricks = task.experiment.tricks
    weights = sum(weight.nbytes for model in models.values() for weight in model.parameters())
    with torch.random.fork_rng(devices=[]):
        found = [measure_activations(each, task.sample(name)) for name, each in models.items()]
    kept: float = max(each.total for each in found)
    has_own_tricks = any(name not in TRICKS for name in tricks)
    if has_own_tricks or has_trait(tricks, Trait.KEEPS_FEWER_ACTIVATIONS):
        kept = max(each.largest for each in found)
    if has_trait(tricks, Trait.LOWERS_PRECISION):
        kept /= 2
    peak = _PEAK_ACTIVATIONS * sum(each.total for each in found)
    flattened = sum(
        layer.weight.nbytes
        for model in models.values()
        for layer in model.modules()
        if isinstance(layer, nn.Linear) and layer.in_features >= _FLATTENED_FEATURES
    )
    at_most = ModelBytes(_PEAK_WEIGHTS * (weights - flattened), peak, _PEAK_WEIGHTS * flattened)
    return ModelBytes(weights, kept), at_most
