"""Runs a model on a batch of zeros, to learn what it returns without changing it."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.input_group import ModelInputs
from workbench_core.backend.models.layer_context import Shape, format_shape
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.model import ModelSpec

Sample = Shape | InputForm
"""What a model takes: one float tensor of that shape, or the tensors of a user's Dataset."""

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


def blank_inputs(sample: Sample, count: int = 2) -> ModelInputs:
    """A batch of zeros, or of what else the data's types call for, on the default device."""
    if isinstance(sample, InputForm):
        return sample.made_up(count)
    return torch.zeros(count, *sample)


def run_on_zeros(model: nn.Module, sample: Sample, training: bool = False) -> object:
    """The output for two samples. The modes and the random state are put back.

    For large samples it may lie on the meta device, so only its shapes can be used.
    """
    modes = {module: module.training for module in model.modules()}
    shapes = (
        [each.shape[1:] for each in sample.tensors] if isinstance(sample, InputForm) else [sample]
    )
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), ZerosAsIds():
            model.train(training)
            if max(map(math.prod, shapes)) >= _LARGE_SAMPLE:
                with suppress(Exception):  # Some models need values, and have to run below.
                    with torch.device("meta"):
                        inputs = blank_inputs(sample)
                    return run_without_memory(model, inputs)
            return model(blank_inputs(sample))
    finally:
        for module, was_training in modes.items():
            module.training = was_training


def runs_on_zeros(model: nn.Module, sample: Sample) -> bool:
    try:
        run_on_zeros(model, sample)
    except Exception:  # The model's own code may raise anything.
        return False
    return True


def run_without_memory(model: nn.Module, inputs: ModelInputs) -> object:
    """Calls the model on inputs of the meta device, with its weights stood in for there."""
    tensors = (*model.named_parameters(), *model.named_buffers())
    weightless = {name: tensor.to("meta") for name, tensor in tensors}
    return torch.func.functional_call(model, weightless, (inputs,))


def checked_output(model: nn.Module, sample: Sample, spec: ModelSpec, where: str) -> object:
    """Like `run_on_zeros`, but raises `InputError` if the model cannot take such samples."""
    try:
        return run_on_zeros(model, sample)
    except Exception as error:  # The model's own code may raise anything.
        files = spec.python_files()
        problem = user_code.describe(error, files[-1]) if files else first_line(error)
        if isinstance(error, NotImplementedError) and '"forward"' in str(error):
            advice = "Give it a forward method that returns its prediction"
        elif not isinstance(sample, InputForm):
            advice = "Change data.image_size"
        elif spec.imported and len(sample.tensors) > 1:
            advice = (
                f"It has {describe_forward(model)}. Set {where}.inputs to the inputs that it "
                "takes, in its order, or change the Dataset"
            )
        elif sample.tensors[0].dtype == "float64":
            advice = "If it takes float32, set data.tensors to float32, or else change the model"
        else:
            advice = "Change the model or the Dataset"
        if spec.replace:
            advice += f", or {where}.replace"
        given = sample.describe() if isinstance(sample, InputForm) else format_shape(sample)
        raise InputError(
            f"{spec.source or 'The graph'} cannot take {given}: {problem.rstrip('.')}. {advice}.",
            where,
        ) from None


def describe_forward(model: nn.Module) -> str:
    """Such as `forward(image, mask)`."""
    return f"forward({list_names(inspect.signature(model.forward).parameters)})"
