"""Makes the optimizer that an experiment asks for, with the groups that tricks have formed."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.probes.layers import last_layers, weights_of
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.optimizers import OptimizerArguments
from workbench_core.spec.experiment.imported_optimizers import OPTIONS_KEY
from workbench_core.spec.experiment.sections import TrainOptions

_WORDS_FOR_EMBEDDINGS = ("embed", "pos", "token")
"""A learned table that is a bare parameter, such as `pos_embed`, is known only by its name."""

GroupSettings = dict[str, float]
"""The options that a parameter group has of its own, such as `lr` or `weight_decay`."""


def make_optimizer(
    train: TrainOptions,
    models: Mapping[str, nn.Module],
    groups: list[dict[str, Any]],
    extra: OptimizerArguments,
) -> torch.optim.Optimizer:
    """`extra` holds the constructor arguments that tricks add, such as `fused`."""
    constructor = constructor_of(train)
    arguments: dict[str, object] = {**constructor.arguments, **extra}
    if train.optimizer_entry.takes_ends:
        arguments["ends"] = [
            model.get_parameter(name) for model in models.values() for name in names_of_ends(model)
        ]
    try:
        optimizer = constructor.function(groups, **arguments)
    except (ValueError, TypeError, AssertionError, RuntimeError) as error:
        raise InputError(
            f"{train.optimizer_entry.title} cannot be made: {first_line(error).rstrip('.')}. "
            "Check train.optimizer_options.",
            OPTIONS_KEY,
        ) from None
    return in_training_mode(optimizer) if constructor.has_evaluation_weights else optimizer


def in_training_mode(optimizer: Any) -> Any:
    """A schedule-free optimizer takes no step until it is told that training has begun."""
    optimizer.train()
    return optimizer


def names_of_ends(model: nn.Module) -> list[str]:
    """The names of the matrices at a model's two ends: its embeddings and its head."""
    layers = weights_of({"main": model})
    ends = {weight for layer in last_layers({"main": model}) for weight in layers[layer]}
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False):
            is_table = isinstance(module, nn.Embedding | nn.EmbeddingBag)
            if is_table or any(word in name for word in _WORDS_FOR_EMBEDDINGS):
                ends.add(weight)
    return [name for name, weight in model.named_parameters() if weight in ends and weight.ndim > 1]


def parameter_groups(
    parameters: list[nn.Parameter], settings: dict[nn.Parameter, GroupSettings]
) -> list[dict[str, Any]]:
    """One parameter group for each distinct set of settings, in the order they first occur."""
    members: dict[frozenset[tuple[str, float]], list[nn.Parameter]] = {}
    for parameter in parameters:
        own = settings.get(parameter, {})
        members.setdefault(frozenset(own.items()), []).append(parameter)
    return [{**settings.get(group[0], {}), "params": group} for group in members.values()]
