"""A separate forward and backward pass that sees inside the model and leaves no trace.

Hooks change a compiled graph, and those added after compiling never fire. So probes hook
the plain model for one eager pass, with forked random state and copies of its buffers.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.data.seeding import restoring_generators
from workbench_core.backend.probes.histogram import Histogram, summarise
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tasks.base import Models, Phase


def forked_rng(device: torch.device) -> AbstractContextManager[None]:
    """Restores torch's random state on exit, so that draws inside do not affect the run."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng([device], device_type=device.type)


@contextmanager
def leaving_no_trace(models: Iterable[nn.Module], device: torch.device) -> Iterator[None]:
    """Undoes what a `forward` may do on the side: drawing random numbers and setting attributes."""
    attributes = {module: dict(vars(module)) for model in models for module in model.modules()}
    with restoring_generators(), ExitStack() as on_exit:
        if device.type not in ("cpu", "meta"):  # An accelerator has a generator of its own.
            accelerator = torch.get_device_module(device)
            on_exit.callback(accelerator.set_rng_state, accelerator.get_rng_state(device), device)
        try:
            yield
        finally:
            for module, saved in attributes.items():
                vars(module).clear()
                vars(module).update(saved)


@contextmanager
def evaluating(models: Iterable[nn.Module]) -> Iterator[None]:
    """Puts the models in eval mode, and then restores each module's own mode, frozen or not."""
    modes = {module: module.training for model in models for module in model.modules()}
    for module in modes:
        module.training = False
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def first_samples(batch: Any, count: int) -> Any:
    """A copy of a batch's first samples. A batch is a tensor, a group, a list, or a dict of those.

    Inputs that a collate function has joined cannot be divided, so their batch is copied whole.
    """
    if isinstance(batch, dict):
        inputs = batch.get("inputs")
        if isinstance(inputs, InputGroup) and not inputs.has_rows:
            return {**batch, "inputs": inputs.clone()}
        return {key: first_samples(value, count) for key, value in batch.items()}
    return batch[:count].clone() if isinstance(batch, Tensor | InputGroup) else batch[:count]


@contextmanager
def watch_outputs(
    models: Mapping[str, nn.Module], phase: Phase, on_output: Callable[[str, Tensor], None]
) -> Iterator[Models]:
    """Yields detached models. `on_output` gets the first output of each layer that is trained."""
    seen = set()

    def hook(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if name not in seen and isinstance(output, Tensor) and output.is_floating_point():
            seen.add(name)
            on_output(name, output)

    device = next(models[phase.trains[0]].parameters()).device
    with leaving_no_trace(models.values(), device), ExitStack() as handles:
        for name, module in layers_of({name: models[name] for name in phase.trains}):
            handles.enter_context(module.register_forward_hook(partial(hook, name)))
        yield {name: without_side_effects(model) for name, model in models.items()}


def probe_phase(
    models: Mapping[str, nn.Module],
    phase: Phase,
    batch: Batch,
    autocast: Callable[[], AbstractContextManager[Any]],
    loss_scale: float,
) -> dict[str, Histogram]:
    """Histograms of each layer's output and its gradient: `activations/X` and `gradients/X`."""
    rows: dict[str, Histogram] = {}

    def on_gradient(name: str, gradient: Tensor) -> None:
        rows[f"gradients/{name}"] = summarise(gradient, loss_scale)

    def on_output(name: str, output: Tensor) -> None:
        # Summarise it now: an in-place activation may be about to overwrite this output.
        rows[f"activations/{name}"] = summarise(output)
        if output.requires_grad:
            output.register_hook(partial(on_gradient, name))

    with watch_outputs(models, phase, on_output) as detached_models:
        with autocast():
            loss = phase.loss(detached_models, batch)
        if loss.sum.requires_grad:
            (loss.sum / (loss.weight or 1) * loss_scale).backward()
    return rows


def without_side_effects(model: nn.Module) -> Callable[..., Any]:
    """A callable like the model, which leaves the model's gradients and buffers untouched."""
    tensors = {}
    for name, parameter in model.named_parameters():
        tensors[name] = parameter.detach().requires_grad_(parameter.requires_grad)
    for name, buffer in model.named_buffers():
        tensors[name] = buffer.clone()
    return lambda *args, **kwargs: functional_call(model, tensors, args, kwargs)
