"""Carries out `model.replace`, which swaps modules of an imported model for layers of ours."""

from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import partial

import torch
from torch import Tensor, nn

from workbench_core.backend.models import surgery
from workbench_core.backend.models.blank_pass import Sample, run_on_zeros
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Shape, format_shape
from workbench_core.backend.models.measuring import place_layer
from workbench_core.backend.models.request import BuiltModel, ModelRequest, blaming
from workbench_core.errors import InputError, first_line, suggest
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.nodes import Node


def replace_layers(built: BuiltModel, request: ModelRequest) -> None:
    """Makes each replacement in turn, and records it in the model's lines and notes."""
    if not request.spec.replace:
        return
    # The new layers must get the same weights whether or not a hub's model was just built.
    torch.default_generator.manual_seed(request.seed)
    built.lines.append(Snippet("torch.manual_seed(SEED)"))
    for pattern, node in request.spec.replace:
        _replace_matches(built, pattern, node, request)


def _replace_matches(built: BuiltModel, pattern: str, node: Node, request: ModelRequest) -> None:
    key = request.key("replace")
    paths = _outermost_matches(built.model, pattern, key)
    with blaming(key):
        input_shapes = _record_input_shapes(built.model, paths, request.sample)
    calls: dict[str, Call] = {}
    for path in paths:
        if input_shapes.get(path):
            context = LayerContext(input_shapes[path], request.classes)
            calls[path] = _call_for(node, context, path, key)
            surgery.swap(built.model, path, calls[path].make())
    built.lines += _swap_lines(calls)
    note = f"Replaced {len(calls)} of '{pattern}' by {node.op}."
    if len(calls) < len(paths):
        note += f" {len(paths) - len(calls)} that the model never calls were left."
    built.notes.append(note)


def _outermost_matches(model: nn.Module, pattern: str, key: str) -> list[str]:
    """The paths of the modules that the pattern names, without those inside another match."""
    matches = [
        path
        for path, module in model.named_modules(remove_duplicate=False)
        if path and (fnmatchcase(path, pattern) or _is_of_type(module, pattern))
    ]
    if not matches:
        known = []
        for path, module in model.named_modules():
            if path:
                known += [path, type(module).__name__]
        raise InputError(
            f"{key} names '{pattern}', which is not a path or a type in the model. "
            f"{suggest(pattern, known, most=0)}",
            key,
        )
    prefixes = tuple(f"{path}." for path in matches)
    return [path for path in matches if not path.startswith(prefixes)]


def _is_of_type(module: nn.Module, name: str) -> bool:
    """Case is ignored, and `BatchNorm` also stands for `BatchNorm1d` and `BatchNorm2d`."""
    own_name = type(module).__name__.lower()
    general_name = own_name.removesuffix("1d").removesuffix("2d").removesuffix("3d")
    return name.lower() in (own_name, general_name)


def _record_input_shapes(
    model: nn.Module, paths: list[str], sample: Sample
) -> dict[str, tuple[Shape, ...]]:
    """What each module gets in its first call. Modules that are never called are left out."""
    shapes: dict[str, tuple[Shape, ...]] = {}

    def record(path: str, module: nn.Module, inputs: tuple[object, ...]) -> None:
        tensors = [each for each in inputs if isinstance(each, Tensor)]
        shapes.setdefault(path, tuple(tuple(tensor.shape[1:]) for tensor in tensors))

    with ExitStack() as hooks:
        for path in paths:
            module = model.get_submodule(path)
            hooks.enter_context(module.register_forward_pre_hook(partial(record, path)))
        run_on_zeros(model, sample)
    return shapes


def _call_for(node: Node, context: LayerContext, path: str, key: str) -> Call:
    try:
        call = place_layer(node, context).call
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(
            f"{node.op} cannot take the {format_shape(context.shape)} at '{path}': "
            f"{first_line(error).rstrip('.')}. Change {key}.",
            key,
        ) from None
    assert call is not None, "Only a block has no call."
    return call


def _swap_lines(calls: dict[str, Call]) -> list[Snippet]:
    """Consecutive equal layers share a loop. The order stays, since each draws random weights."""
    groups: list[tuple[Call, list[str]]] = []
    for path, call in calls.items():
        if groups and groups[-1][0].code() == call.code():
            groups[-1][1].append(path)
        else:
            groups.append((call, [path]))
    lines = []
    for call, paths in groups:
        if len(paths) == 1:
            text = f"swap(model, {paths[0]!r}, {call.code()})"
        else:
            text = f"for path in {paths!r}:\n    swap(model, path, {call.code()})"
        lines.append(Snippet(text, helpers=(surgery.swap,), includes=(call.snippet(),)))
    return lines
