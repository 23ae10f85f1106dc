"""Lists the modules, layers and weights of models, under the names that users see."""

from collections.abc import Iterable, Iterator, Mapping

from torch import nn

from workbench_core.backend.models.module import GraphModule


def modules_of(models: Mapping[str, nn.Module]) -> Iterator[tuple[str, nn.Module]]:
    """Each module, under the name that options and the run file give it."""
    for model_name, model in models.items():
        for name, module in model.named_modules(prefix="" if model_name == "main" else model_name):
            yield name or model_name, module


def layers_of(models: Mapping[str, nn.Module]) -> Iterator[tuple[str, nn.Module]]:
    """Each innermost module, and attention, which never calls the projection inside it."""
    for name, module in modules_of(models):
        if next(module.children(), None) is None or isinstance(module, nn.MultiheadAttention):
            yield name, module


def weights_of(models: Mapping[str, nn.Module]) -> dict[str, list[nn.Parameter]]:
    """The parameters by layer. One held by a block, such as a class token, has its own name."""
    found: dict[str, list[nn.Parameter]] = {}
    for name, module in modules_of(models):
        innermost = next(module.children(), None) is None
        for key, parameter in module.named_parameters(recurse=False):
            layer = name if innermost else f"{name}.{key}".removeprefix("main.")
            found.setdefault(layer, []).append(parameter)
    return found


def with_tied(names: Iterable[str], models: Mapping[str, nn.Module]) -> list[str]:
    """The layers, and after them any others that share a weight with one, as a tied head does."""
    layers = weights_of(models)
    chosen = list(names)
    weights = {weight for name in chosen for weight in layers.get(name, ())}
    others = [name for name in layers if name not in chosen]
    return chosen + [name for name in others if not weights.isdisjoint(layers[name])]


def last_layers(models: Mapping[str, nn.Module]) -> list[str]:
    """The names of the layers that make up each model's head."""
    return [layer for name, model in models.items() for layer in _head_of(name, model)]


def _head_of(name: str, model: nn.Module) -> list[str]:
    layers = list(weights_of({name: model}))
    prefix = "" if name == "main" else f"{name}."
    if isinstance(model, GraphModule):  # Take the last layer with weights before each output.
        head = []
        for node in model.last_with_weights():
            in_node = [layer for layer in layers if f"{layer}.".startswith(f"{prefix}{node}.")]
            head.append(in_node[-1])
        if head:
            return head
    if paths := getattr(model, "head_paths", None):  # A model may say so itself.
        starts = tuple(f"{prefix}{path}." for path in paths)
        if head := [layer for layer in layers if f"{layer}.".startswith(starts)]:
            return head
    outside_backbone = [layer for layer in layers if not layer.startswith(f"{prefix}backbone.")]
    if 0 < len(outside_backbone) < len(layers):
        return outside_backbone
    return layers[-1:]
