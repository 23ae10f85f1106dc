"""Works out which layers can take LoRA's adapters, and which are new and must train in full."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from operator import methodcaller
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from workbench_core.backend.probes.eager_pass import evaluating, leaving_no_trace
from workbench_core.backend.probes.layers import last_layers, modules_of, weights_of
from workbench_core.backend.tasks.base import Task

_PLAIN_KINDS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)

BYPASSED = "the model uses their weights without calling them"
NEVER_CALLED = "the model does not call them when it predicts"
TIED = "their weights are tied to another layer's"
GROUPED = "they are grouped convolutions"
CUSTOM = "they compute in a way of their own"
"""The reasons why layers get no adapter. Each ends a sentence about those layers."""


def _is_transposed_linear(layer: nn.Module) -> bool:
    """Whether it is GPT-2's linear layer. Its name spares us importing transformers."""
    kind = type(layer)
    return kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")


def candidates_of(models: Mapping[str, nn.Module]) -> dict[str, nn.Module]:
    """The linear layers and convolutions, and torch's attention, whose projections are linear."""
    return {
        name: layer
        for name, layer in modules_of(models)
        if layer not in models.values()
        and (
            isinstance(layer, (*_PLAIN_KINDS, nn.MultiheadAttention))
            or _is_transposed_linear(layer)
        )
    }


def _tied_weights(models: Mapping[str, nn.Module]) -> set[nn.Parameter]:
    uses = Counter(
        weight
        for model in models.values()
        for _, weight in model.named_parameters(remove_duplicate=False)
    )
    return {weight for weight, count in uses.items() if count > 1}


def obstacles_in_structure(models: Mapping[str, nn.Module]) -> dict[str, str]:
    """The candidates whose adapter could not be merged into their weights, with the reasons."""
    tied = _tied_weights(models)
    plain_forwards = [kind.forward for kind in _PLAIN_KINDS]
    obstacles = {}
    for name, layer in candidates_of(models).items():
        own = dict(layer.named_parameters())
        is_plain = type(layer).forward in plain_forwards or _is_transposed_linear(layer)
        has_more = own.keys() - {"weight", "bias"} or list(layer.buffers())
        if isinstance(layer, nn.MultiheadAttention):
            obstacles[name] = obstacles[f"{name}.out_proj"] = BYPASSED
        elif not is_plain or has_more or "forward" in vars(layer):
            obstacles[name] = CUSTOM
        elif tied.intersection(own.values()):
            obstacles[name] = TIED
        elif getattr(layer, "groups", 1) > 1:
            obstacles[name] = GROUPED
    return obstacles


class _WeightWatcher(TorchFunctionMode):
    """Notes the layers that are called, and those whose weight is used outside their own call."""

    def __init__(self, layers: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self._owners = {id(layer.weight): layer for layer in layers.values()}
        self._running: nn.Module | None = None
        self.called: set[nn.Module] = set()
        self.bypassed: set[nn.Module] = set()

    def enter_layer(self, layer: nn.Module, inputs: object) -> None:
        self._running = layer
        self.called.add(layer)

    def leave_layer(self, layer: nn.Module, inputs: object, output: object) -> None:
        self._running = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        # Reading a weight's type or its shape gives no tensor, and is no use of its values.
        if any(isinstance(each, Tensor) for each in tree_leaves(result)):
            for argument in tree_leaves((args, kwargs)):
                owner = self._owners.get(id(argument))
                if owner is not None and owner is not self._running:
                    self.bypassed.add(owner)
        return result


def predict_once(task: Task, models: Mapping[str, nn.Module]) -> None:
    """Calls each model on made-up inputs, and leaves no trace."""
    for name, model in models.items():
        device = next(model.parameters()).device
        first, *others = task.example(name)
        others = tree_map_only(Tensor, methodcaller("to", device), others)
        with leaving_no_trace([model], device), evaluating([model]), torch.no_grad():
            model(first.to(device), *others)


def obstacles_in_use(
    task: Task, models: Mapping[str, nn.Module], layers: Mapping[str, nn.Module]
) -> dict[str, str]:
    """The layers whose adapter the model would pass by, as one watched pass shows."""
    watcher = _WeightWatcher(layers)
    with ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_pre_hook(watcher.enter_layer))
            hooks.enter_context(layer.register_forward_hook(watcher.leave_layer))
        with watcher:
            predict_once(task, models)
    obstacles = {}
    for name, layer in layers.items():
        if layer in watcher.bypassed:
            obstacles[name] = BYPASSED
        elif layer not in watcher.called:
            obstacles[name] = NEVER_CALLED
    return obstacles


def layers_to_train(name: str, model: nn.Module, is_pretrained: bool) -> list[str]:
    """A model's head, and the other layers that its pretrained weights did not fill.

    A head that is tied, or that was pretrained to score a vocabulary, belongs to the base.
    """
    models = {name: model}
    loaded = {
        weight
        for module in model.modules()
        if getattr(module, "holds_pretrained_weights", False)
        for weight in module.parameters(recurse=False)
    }
    tied = _tied_weights(models)
    vocabularies = {
        module.num_embeddings for module in model.modules() if isinstance(module, nn.Embedding)
    }
    heads = last_layers(models)
    trained = []
    for layer, weights in weights_of(models).items():
        is_new = bool(loaded) and loaded.isdisjoint(weights)
        scores_vocabulary = is_pretrained and weights[0].shape[:1].numel() in vocabularies
        is_head = layer in heads and weights[0].ndim > 1
        if is_new or (is_head and tied.isdisjoint(weights) and not scores_vocabulary):
            trained.append(layer)
    return trained
