"""Sees inside a compiled model, by repeating one of its calls on an eager copy."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from workbench_core.backend.probes.eager_pass import leaving_no_trace
from workbench_core.backend.watching.histograms import LayerHistograms
from workbench_core.backend.watching.models import device_of, tensors_in, unwrapped
from workbench_core.backend.watching.tap import Call


class Replay:
    """Keeps a call's inputs, its autocast setting and the gradients that its outputs receive."""

    def __init__(self, call: Call) -> None:
        self.output_gradients: dict[int, Tensor] = {}
        """By the place of the output among the call's output tensors."""
        self._module = unwrapped(call.module)
        self._args, self._kwargs = tree_map_only(Tensor, _copied, (call.args, call.kwargs))
        self._device = device_of(self._module)
        kind = self._device.type
        self._autocast = torch.autocast(
            kind, torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
        )

    def keep_gradient(self, place: int, gradient: Tensor) -> None:
        self.output_gradients.setdefault(place, gradient.detach().clone())

    def run(self, names: Mapping[nn.Module, str], histograms: LayerHistograms) -> None:
        """Adds the histograms of the layers in `names`. Call it outside the model's own passes."""

        def hook(name: str, layer: nn.Module, inputs: object, output: object) -> None:
            histograms.add(name, output)

        with _isolated(self._device):
            stand_in = copy.deepcopy(self._module)
            for layer, copied in zip(self._module.modules(), stand_in.modules(), strict=True):
                if layer in names:
                    copied.register_forward_hook(partial(hook, names[layer]))
            with self._autocast:
                outputs = list(tensors_in(stand_in(*self._args, **self._kwargs)))
            places = [place for place in self.output_gradients if outputs[place].requires_grad]
            weights = [each for each in stand_in.parameters() if each.requires_grad]
            if places and weights:
                torch.autograd.grad(
                    [outputs[place] for place in places],
                    weights,
                    [self.output_gradients[place] for place in places],
                    allow_unused=True,
                )


def _copied(tensor: Tensor) -> Tensor:
    return tensor.detach().clone()


@contextmanager
def _isolated(device: torch.device) -> Iterator[None]:
    """Code in the block runs eagerly, keeps the random state as it was, and reaches no rank."""
    with ExitStack() as stack:
        stack.enter_context(leaving_no_trace([], device))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(torch.enable_grad())
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            stack.enter_context(_NoCollectives())
        yield


class _NoCollectives(TorchDispatchMode):
    """Only rank 0 replays, so a collective such as SyncBatchNorm's would wait for ever."""

    def __torch_dispatch__(
        self, func: Callable[..., object], types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        if "c10d" in getattr(func, "namespace", ""):
            raise RuntimeError("it is compiled, and it talks to the other ranks while it runs")
        return func(*args, **(kwargs or {}))
