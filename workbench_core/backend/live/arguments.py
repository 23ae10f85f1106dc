"""Checks what a caller has passed as `model=` and `data=`, and describes it."""

import copy
from collections.abc import Callable, Mapping, Sized
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from workbench_core.errors import InputError


class LiveData(NamedTuple):
    """What is handed over for `data=`."""

    sets: object
    """A Dataset or a DataLoader, several of them, or a function that returns such."""
    collate: Callable[..., Any] | None


class Argument(NamedTuple):
    """A live object that is ready to be handed over."""

    keyword: str
    value: object
    name: str
    description: str
    batch_size: int | None = None
    """That of the DataLoader for training, if there is one."""


def model_argument(model: object) -> Argument:
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        raise InputError(
            f"model= is wrapped in {type(model).__name__}. Pass model.module, and switch on "
            "tricks.ddp to train on several devices."
        )
    if isinstance(model, nn.Module) and hasattr(model, "_orig_mod"):
        raise InputError(
            "model= is compiled. Pass the module itself, and switch on tricks.compile."
        )
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("model= is TorchScript. Pass the module that it was made from.")
    if not callable(model):
        raise InputError(
            "model= takes an nn.Module, or a class or function that makes one, not "
            f"{type(model).__name__}. To name a model, set model.source in the settings."
        )
    return Argument("model", model, _name_of(model), f"<{_name_of(model)}>")


def data_argument(data: object, collate: Callable[..., Any] | None) -> Argument:
    if collate is not None and not callable(collate):
        raise InputError(f"collate= takes a function, not {type(collate).__name__}.")
    if isinstance(data, tuple) and all(isinstance(each, torch.Tensor) for each in data):
        raise InputError("data= takes Datasets. Wrap tensors as TensorDataset(inputs, targets).")
    training = data
    if isinstance(data, Mapping):
        data = {split: _without_workers(each) for split, each in data.items()}
        training = data.get("train")
        described = ", ".join(f'"{split}": {_describe(each)}' for split, each in data.items())
        description = f"{{{described}}}"
    elif isinstance(data, tuple | list) and data and isinstance(data[0], Dataset | DataLoader):
        training = data[0]
        description = f"({', '.join(map(_describe, data))})"
        data = tuple(map(_without_workers, data))
    else:
        description = _describe(data)
        data = _without_workers(data)
    if collate is not None:
        description += f", collate=<{_name_of(collate)}>"
    batch_size = None
    if isinstance(training, DataLoader):
        batch_size = getattr(training.batch_sampler, "batch_size", None)
        training = training.dataset
    name = "data" if training is None else _name_of(training)
    return Argument("data", LiveData(data, collate), name, description, batch_size)


def _without_workers(data: object) -> object:
    """A DataLoader with persistent workers holds on to their processes once it has been used."""
    if not isinstance(data, DataLoader):
        return data
    loader = copy.copy(data)
    loader._iterator = None
    return loader


def _describe(data: object) -> str:
    if isinstance(data, DataLoader):
        return f"<DataLoader of {_name_of(data.dataset)}>"
    if isinstance(data, Sized) and not isinstance(data, type):
        return f"<{_name_of(data)} of {len(data)} samples>"
    return f"<{_name_of(data)}>"


def _name_of(value: object) -> str:
    if isinstance(value, partial):
        return _name_of(value.func)
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")
