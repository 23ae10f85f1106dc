"""Makes the optimizer that an experiment asks for, with the groups that tricks have formed."""

from typing import Any

import torch
from torch import nn

from workbench_core.spec.experiment.sections import TrainOptions

CLASSES = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


def optimizer_arguments(train: TrainOptions) -> dict[str, Any]:
    own = (
        {"momentum": train.momentum}
        if train.optimizer == "sgd"
        else {"betas": (train.momentum, 0.999)}
    )
    return {"lr": train.lr, **own, "weight_decay": train.decay}


def make_optimizer(
    train: TrainOptions, groups: list[dict[str, Any]], extra: dict[str, Any]
) -> torch.optim.Optimizer:
    return CLASSES[train.optimizer](groups, **optimizer_arguments(train), **extra)


def grouped(
    parameters: list[nn.Parameter], settings: dict[nn.Parameter, dict[str, float]]
) -> list[dict[str, Any]]:
    """One group for each distinct set of settings."""
    groups: dict[object, dict[str, Any]] = {}
    for parameter in parameters:
        own = settings.get(parameter, {})
        groups.setdefault(frozenset(own.items()), {**own, "params": []})["params"].append(parameter)
    return list(groups.values())
