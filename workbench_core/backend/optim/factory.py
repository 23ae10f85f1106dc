"""Makes the optimizer that an experiment asks for, with the groups that tricks have formed."""

from typing import Any

import torch
from torch import nn

from workbench_core.spec.catalog.optimizers import OPTIMIZERS, OptimizerArguments
from workbench_core.spec.experiment.sections import TrainOptions

CLASSES = {entry.name: entry.load() for entry in OPTIMIZERS}


def optimizer_arguments(train: TrainOptions) -> dict[str, Any]:
    return train.optimizer_arguments()


def make_optimizer(
    train: TrainOptions, groups: list[dict[str, Any]], extra: OptimizerArguments
) -> torch.optim.Optimizer:
    """`extra` holds the constructor arguments that tricks add, such as `fused`."""
    optimizer_class = train.optimizer_entry.load()
    return optimizer_class(groups, **train.optimizer_arguments(), **extra)


def grouped(
    parameters: list[nn.Parameter], settings: dict[nn.Parameter, dict[str, float]]
) -> list[dict[str, Any]]:
    """One group for each distinct set of settings."""
    groups: dict[object, dict[str, Any]] = {}
    for parameter in parameters:
        own = settings.get(parameter, {})
        groups.setdefault(frozenset(own.items()), {**own, "params": []})["params"].append(parameter)
    return list(groups.values())
