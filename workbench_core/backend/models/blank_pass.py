"""Runs a model on a batch of zeros, to learn what it returns without changing it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from workbench_core.backend.models.layer_context import Shape, format_shape
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.model import ModelSpec

_LARGE_SAMPLE = 2**21
"""From this many values on, a real pass could take gigabytes."""


class ZerosAsIds(TorchFunctionMode):
    """Lets the zeros of a blank pass, which are floats, stand for ids in an embedding."""

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if func is nn.functional.embedding:
            args = (args[0].long(), *args[1:])
        return func(*args, **(kwargs or {}))


def run_on_zeros(model: nn.Module, shape: Shape) -> object:
    """The output for two samples in eval mode. The modes and the random state are put back.

    For large samples it may lie on the meta device, so only its shapes can be used.
    """
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), ZerosAsIds():
            model.eval()
            if math.prod(shape) >= _LARGE_SAMPLE:
                with suppress(Exception):  # Some models need values, and have to run below.
                    return run_without_memory(model, torch.empty(2, *shape, device="meta"))
            return model(torch.zeros(2, *shape))
    finally:
        for module, training in modes.items():
            module.training = training


def run_without_memory(model: nn.Module, inputs: Tensor) -> object:
    """Calls the model on inputs of the meta device, with its weights stood in for there."""
    tensors = (*model.named_parameters(), *model.named_buffers())
    weightless = {name: tensor.to("meta") for name, tensor in tensors}
    return torch.func.functional_call(model, weightless, inputs)


def checked_output(model: nn.Module, shape: Shape, spec: ModelSpec, where: str) -> object:
    """Like `run_on_zeros`, but raises `InputError` if the model cannot take such samples."""
    try:
        return run_on_zeros(model, shape)
    except Exception as error:  # The model's own code may raise anything.
        files = spec.python_files()
        problem = user_code.describe(error, files[-1]) if files else first_line(error)
        advice = "Change data.image_size"
        if spec.replace:
            advice += f", or {where}.replace"
        raise InputError(
            f"{spec.source} cannot take {format_shape(shape)}: {problem.rstrip('.')}. {advice}.",
            where,
        ) from None


def outputs_on(model: nn.Module, shape: Shape, spec: ModelSpec, where: str) -> tuple[Tensor, ...]:
    """The tensors that the model returns for two samples of zeros. Refuses any other output."""
    output = checked_output(model, shape, spec, where)
    outputs = output if isinstance(output, tuple) else (output,)
    if not all(isinstance(each, Tensor) for each in outputs):
        raise InputError(
            f"{spec.source} must return a tensor or a tuple of them, not {type(output).__name__}.",
            where,
        )
    return outputs
