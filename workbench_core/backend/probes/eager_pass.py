"""A separate forward and backward pass that sees inside the model and leaves no trace.

Hooks change a compiled graph, and those added after compiling never fire. So probes hook
the plain model for one eager pass, with forked random state and stand-ins for its tensors.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.models.module import GraphModule
from workbench_core.backend.probes.histogram import summarise
from workbench_core.backend.tasks.base import Models, Phase


def forked_rng(device: torch.device) -> AbstractContextManager[None]:
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng([device], device_type=device.type)


@contextmanager
def evaluating(models: Iterable[nn.Module]) -> Iterator[None]:
    """Unlike `train()` afterwards, this leaves frozen blocks as they were."""
    modes = {module: module.training for model in models for module in model.modules()}
    for module in modes:
        module.training = False
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def first_samples(batch: Any, count: int) -> Any:
    """Tensors and lists hold one entry per sample; dicts hold more of the same."""
    if isinstance(batch, dict):
        return {key: first_samples(value, count) for key, value in batch.items()}
    return batch[:count].clone() if isinstance(batch, Tensor) else batch[:count]


def modules_of(models: Mapping[str, nn.Module]) -> Iterator[tuple[str, nn.Module]]:
    """Each module, under the name that options and the run file give it."""
    for model_name, model in models.items():
        for name, module in model.named_modules(prefix="" if model_name == "main" else model_name):
            yield name or model_name, module


def layers_of(models: Mapping[str, nn.Module]) -> Iterator[tuple[str, nn.Module]]:
    """Each innermost module. Attention counts as one: it never calls its own projection."""
    for name, module in modules_of(models):
        if next(module.children(), None) is None or isinstance(module, nn.MultiheadAttention):
            yield name, module


def weights_of(models: Mapping[str, nn.Module]) -> dict[str, list[nn.Parameter]]:
    """By layer, in order. A block's own parameter, such as a class token, goes by its name."""
    found: dict[str, list[nn.Parameter]] = {}
    for name, module in modules_of(models):
        innermost = next(module.children(), None) is None
        for key, parameter in module.named_parameters(recurse=False):
            own = name if innermost else f"{name}.{key}".removeprefix("main.")
            found.setdefault(own, []).append(parameter)
    return found


def last_layers(models: Mapping[str, nn.Module]) -> list[str]:
    """Of each model, the last layer with weights before each output; or all but its backbone."""
    found = []
    for name, model in models.items():
        layers, prefix = list(weights_of({name: model})), "" if name == "main" else f"{name}."
        nodes = model.last_with_weights() if isinstance(model, GraphModule) else []
        ends = [[n for n in layers if f"{n}.".startswith(f"{prefix}{node}.")][-1] for node in nodes]
        if not ends and any(n.startswith(f"{prefix}backbone.") for n in layers):
            ends = [n for n in layers if not n.startswith(f"{prefix}backbone.")]
        found += ends or layers[-1:]
    return found


@contextmanager
def watch_outputs(
    models: Mapping[str, nn.Module], phase: Phase, see: Callable[[str, Tensor], None]
) -> Iterator[Models]:
    """Stand-ins for the models. `see` gets the first output of each layer that `phase` trains."""
    seen = set()

    def hook(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if name not in seen and isinstance(output, Tensor) and output.is_floating_point():
            seen.add(name)
            see(name, output)

    device = next(models[phase.trains[0]].parameters()).device
    with forked_rng(device), ExitStack() as handles:
        for name, module in layers_of({name: models[name] for name in phase.trains}):
            handles.enter_context(module.register_forward_hook(partial(hook, name)))
        yield {name: stand_in(model) for name, model in models.items()}


def probe_phase(
    models: Mapping[str, nn.Module],
    phase: Phase,
    batch: Batch,
    autocast: Callable[[], AbstractContextManager[Any]],
    loss_scale: float,
) -> dict[str, dict[str, Any]]:
    """Rows for `activations/LAYER` and `gradients/LAYER`, the gradient being at its output."""
    rows: dict[str, dict[str, Any]] = {}

    def on_gradient(name: str, gradient: Tensor) -> None:
        rows[f"gradients/{name}"] = summarise(gradient, loss_scale)

    def on_output(name: str, output: Tensor) -> None:
        # At once: an in-place activation may be about to overwrite this output.
        rows[f"activations/{name}"] = summarise(output)
        if output.requires_grad:
            output.register_hook(partial(on_gradient, name))

    with watch_outputs(models, phase, on_output) as stand_ins:
        with autocast():
            loss = phase.loss(stand_ins, batch)
        if loss.sum.requires_grad:
            (loss.sum / (loss.weight or 1) * loss_scale).backward()
    return rows


def stand_in(model: nn.Module) -> Callable[..., Any]:
    """The model's forward, with gradients and running statistics landing on copies."""
    tensors = {k: p.detach().requires_grad_(p.requires_grad) for k, p in model.named_parameters()}
    tensors |= {key: buffer.clone() for key, buffer in model.named_buffers()}
    return lambda *args, **kwargs: functional_call(model, tensors, args, kwargs)
