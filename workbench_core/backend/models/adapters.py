"""Hooks that let the engine call any model as `logits = model(inputs)`.

A wrapper module would rename the weights; hooks leave the model's own keys as they are. Each hook
gets its settings through `partial`. Exported scripts hold copies of them.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.data.input_group import tensors_of

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
"""The positional and the keyword arguments of `forward`."""


# Before `forward`.


def inputs_in_order(places: list[int], model: nn.Module, args: Any, kwargs: Any) -> Arguments:
    """Passes the batch's tensors at those places as separate arguments."""
    tensors = tensors_of(args[0])
    return tuple(tensors[place] for place in places), {}


def inputs_by_name(places: dict[str, int], model: nn.Module, args: Any, kwargs: Any) -> Arguments:
    """Passes the batch's tensors at those places as keyword arguments."""
    tensors = tensors_of(args[0])
    return (), {name: tensors[place] for name, place in places.items()}


def inputs_as_dict(names: list[str], model: nn.Module, args: Any, kwargs: Any) -> Arguments:
    """Passes the batch's tensors as one dict."""
    return (dict(zip(names, tensors_of(args[0]), strict=True)),), {}


def inputs_as_tuple(model: nn.Module, args: Any, kwargs: Any) -> Arguments:
    """Passes the batch's tensors as one tuple."""
    return (tensors_of(args[0]),), {}


# After `forward`.


def pick_output(path: list[Any], model: nn.Module, args: Any, output: Any) -> Tensor:
    """Takes the prediction out of a model's outputs. In one of its modes it may return no more."""
    if isinstance(output, Tensor):
        return output
    for step in path:
        is_indexed = isinstance(output, (Mapping, tuple, list))
        output = output[step] if is_indexed else getattr(output, step)
    return output


def all_outputs(model: nn.Module, args: Any, output: Any) -> tuple[Tensor, ...]:
    """Makes a model return a plain tuple, both in training and in eval mode."""
    if isinstance(output, Tensor):
        return (output,)
    return tuple(each for each in output if each is not None)


def undo_activation(name: str, in_training: bool, model: nn.Module, args: Any, output: Any) -> Any:
    """Turns the probabilities of a final softmax or sigmoid back into logits, for the loss."""
    if model.training and not in_training:
        return output
    if isinstance(output, tuple):
        return tuple(undo_activation(name, in_training, model, args, each) for each in output)
    if name == "sigmoid":
        return output.float().logit(eps=1e-7)
    return output.float().clamp(min=1e-30).log()


def reshape_output(shape: list[int], model: nn.Module, args: Any, output: Tensor) -> Tensor:
    """Gives each sample's output the shape that the loss takes."""
    return output.reshape(-1, *shape)


def enlarge_output(size: list[int], model: nn.Module, args: Any, output: Tensor) -> Tensor:
    """Scales a map of logits up to the height and the width of the masks."""
    return nn.functional.interpolate(output, size, mode="bilinear")


def two_logits(model: nn.Module, args: Any, output: Tensor) -> Tensor:
    """Puts a zero before a lone logit. Cross-entropy on the pair is binary cross-entropy on it."""
    return torch.cat([torch.zeros_like(output), output], dim=1)


def as_written(model: nn.Module) -> nn.Module:
    """Removes all of these hooks, so that the model takes and returns what its author meant."""
    for hooks in (model._forward_pre_hooks, model._forward_hooks):
        for key, hook in list(hooks.items()):
            if _is_adapter(hook):
                del hooks[key]
                model._forward_pre_hooks_with_kwargs.pop(key, None)
    return model


def forward_arguments(model: nn.Module, inputs: object) -> Arguments:
    """What the model's `forward` gets when the model is called with a batch's inputs."""
    for hook in model._forward_pre_hooks.values():
        if _is_adapter(hook):
            return hook(model, (inputs,), {})
    return (inputs,), {}


def _is_adapter(hook: object) -> bool:
    return getattr(getattr(hook, "func", hook), "__module__", None) == __name__
