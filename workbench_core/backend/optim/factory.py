"""Makes the optimizer that an experiment asks for, with the groups that tricks have formed."""

from typing import Any

import torch
from torch import nn

from workbench_core.spec.catalog.optimizers import OptimizerArguments
from workbench_core.spec.experiment.sections import TrainOptions

GroupSettings = dict[str, float]
"""The options that a parameter group has of its own, such as `lr` or `weight_decay`."""


def make_optimizer(
    train: TrainOptions, groups: list[dict[str, Any]], extra: OptimizerArguments
) -> torch.optim.Optimizer:
    """`extra` holds the constructor arguments that tricks add, such as `fused`."""
    optimizer_class = train.optimizer_entry.load()
    return optimizer_class(groups, **train.optimizer_arguments(), **extra)


def parameter_groups(
    parameters: list[nn.Parameter], settings: dict[nn.Parameter, GroupSettings]
) -> list[dict[str, Any]]:
    """One parameter group for each distinct set of settings, in the order they first occur."""
    members: dict[frozenset[tuple[str, float]], list[nn.Parameter]] = {}
    for parameter in parameters:
        own = settings.get(parameter, {})
        members.setdefault(frozenset(own.items()), []).append(parameter)
    return [{**settings.get(group[0], {}), "params": group} for group in members.values()]
