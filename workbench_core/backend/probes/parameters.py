"""Measures one real step: each parameter's values, its gradient, and how far the step moves it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from workbench_core.backend.probes.histogram import bin_counts, sampling_stride
from workbench_core.backend.probes.layers import modules_of
from workbench_core.spec.experiment.records import Rows
from workbench_core.store.hdf5_values import text_column
from workbench_core.store.parameters import PARAMETERS

_MOST_BYTES_COPIED_ON_DEVICE = 256 * 2**20
"""Larger weights are copied to the host, so that a probe cannot run a GPU out of memory."""


class NamedParameter(NamedTuple):
    """A parameter, with the names that the run file gives it."""

    layer: str
    name: str
    tensor: nn.Parameter


def parameters_of(models: Mapping[str, nn.Module]) -> list[NamedParameter]:
    """Those that can be measured, in order. One that layers share counts for the first of them."""
    found: dict[int, NamedParameter] = {}
    for module_name, module in modules_of(models):
        is_innermost = next(module.children(), None) is None
        for key, tensor in module.named_parameters(recurse=False):
            if _can_measure(tensor):
                name = f"{module_name}.{key}".removeprefix("main.")
                layer = module_name if is_innermost else name
                found.setdefault(id(tensor), NamedParameter(layer, name, tensor))
    return list(found.values())


def _can_measure(tensor: nn.Parameter) -> bool:
    is_sharded = hasattr(tensor, "device_mesh")  # Its norm would need the other ranks.
    if is_sharded or nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return False
    return tensor.layout == torch.strided and tensor.is_floating_point() and tensor.numel() > 0


class _Values(NamedTuple):
    """What is kept of a parameter's values. It is all still on a device."""

    norm: Tensor
    low: Tensor
    high: Tensor
    sample: Tensor


class ParameterProbe:
    """Only reads the parameters and their gradients, and does not wait for them until `rows`.

    A parameter that is updated more than once meanwhile is measured the first time.
    """

    def __init__(self, parameters: Sequence[NamedParameter]) -> None:
        self._parameters = parameters
        self._values: dict[int, _Values] = {}
        """This and the next are keyed by the `id` of the parameter."""
        self._gradients: dict[int, Tensor] = {}
        self._updates: dict[int, Tensor] = {}
        self._skipped: dict[int, Tensor] = {}
        self._copies: dict[Optimizer, list[tuple[nn.Parameter, Tensor]]] = {}
        """For each optimizer whose step is under way, its parameters with their earlier values."""

    @property
    def has_seen_an_update(self) -> bool:
        return bool(self._updates)

    @torch.no_grad()
    def before_update(self, optimizer: Optimizer) -> None:
        """Call this as the optimizer's `step` begins."""
        held = {id(each) for group in optimizer.param_groups for each in group["params"]}
        held.difference_update(self._values)
        trained = [
            tensor
            for _, _, tensor in self._parameters
            if id(tensor) in held and (tensor.requires_grad or tensor.grad is not None)
        ]
        if not trained:
            return
        self._keep_values(trained)
        to_host = sum(tensor.nbytes for tensor in trained) > _MOST_BYTES_COPIED_ON_DEVICE
        self._copies[optimizer] = [
            (tensor, tensor.to("cpu" if to_host else tensor.device, copy=True))
            for tensor in trained
        ]

    @torch.no_grad()
    def read_gradients(self, optimizer: Optimizer) -> None:
        """Call this after `before_update`, before the optimizer has used the gradients.

        A `GradScaler` unscales them first, unless the optimizer is fused. It leaves such a one the
        scale to divide by, and a flag that says whether to skip the update.
        """
        scale = getattr(optimizer, "grad_scale", None)
        overflowed = getattr(optimizer, "found_inf", None)
        keys, gradients = [], []
        for tensor, _ in self._copies.get(optimizer, ()):
            if isinstance(overflowed, Tensor):
                self._skipped[id(tensor)] = overflowed.clone()
            if tensor.grad is not None and id(tensor) not in self._gradients:
                keys.append(id(tensor))
                gradient = tensor.grad
                gradients.append(gradient.coalesce().values() if gradient.is_sparse else gradient)
        for key, norm in zip(keys, _norms(gradients), strict=True):
            self._gradients[key] = norm if scale is None else norm / scale.to(norm.device)

    @torch.no_grad()
    def after_update(self, optimizer: Optimizer) -> None:
        """Call this once the step has changed the weights. It frees their copies."""
        copies = self._copies.pop(optimizer, [])
        changes = [earlier.sub_(tensor.to(earlier.device)) for tensor, earlier in copies]
        for (tensor, _), norm in zip(copies, _norms(changes), strict=True):
            self._updates[id(tensor)] = norm

    @torch.no_grad()
    def rows(self, step: int) -> Rows:
        """A row for each parameter. There must be at least one."""
        tensors = [each.tensor for each in self._parameters]
        self._keep_values([tensor for tensor in tensors if id(tensor) not in self._values])
        keys = [id(tensor) for tensor in tensors]
        values = [self._values[key] for key in keys]
        numbers = [
            *(each.norm for each in values),
            *(each.low for each in values),
            *(each.high for each in values),
            *(kind.get(key) for kind in (self._gradients, self._updates) for key in keys),
            *(self._skipped.get(key) for key in keys),
        ]
        fetched = _fetch([*numbers, *(each.sample for each in values)])
        norm, low, high, gradient, update, skipped = np.concatenate(
            fetched[: len(numbers)]
        ).reshape(6, -1)
        # NaN is kept to mean that nothing was measured.
        for column, measured in ((gradient, self._gradients), (update, self._updates)):
            column[np.isnan(column) & [key in measured for key in keys]] = math.inf
        gradient[skipped > 0] = update[skipped > 0] = math.nan
        counts = []
        for index, sample in enumerate(fetched[len(numbers) :]):
            if not (math.isfinite(low[index]) and math.isfinite(high[index])):
                sample = sample[np.isfinite(sample)]
                low[index], high[index] = (sample.min(), sample.max()) if len(sample) else (0, 0)
            counts.append(bin_counts(sample, low[index], high[index]))
        columns = {
            "step": np.full(len(keys), step, np.int64),
            "layer": text_column(each.layer for each in self._parameters),
            "name": text_column(each.name for each in self._parameters),
            "total": np.array([tensor.numel() for tensor in tensors], np.int64),
            "counts": np.stack(counts),
            "low": low,
            "high": high,
            "norm": norm,
            "gradient": gradient,
            "update": update,
        }
        return Rows(PARAMETERS, columns)

    def _keep_values(self, tensors: Sequence[nn.Parameter]) -> None:
        for tensor, norm in zip(tensors, _norms(tensors), strict=True):
            flat = tensor.detach().reshape(-1)
            low, high = flat.aminmax()
            sample = flat[:: sampling_stride(len(flat), len(flat))].clone()
            self._values[id(tensor)] = _Values(norm, low, high, sample)


def _widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def _norms(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """In float32, the squares of a vanishing gradient would be 0, and of an exploding one inf."""
    if not tensors:
        return []
    return torch._foreach_norm(list(tensors), 2, dtype=_widest_float(tensors[0].device))


def _fetch(tensors: Sequence[Tensor | None]) -> list[np.ndarray]:
    """Each as a flat array, with one transfer for each device and type. None gives one NaN."""
    arrays = [np.array([math.nan])] * len(tensors)
    groups: dict[tuple[torch.device, torch.dtype], dict[int, Tensor]] = {}
    for index, tensor in enumerate(tensors):
        if tensor is not None:
            groups.setdefault((tensor.device, tensor.dtype), {})[index] = tensor.view(-1)
    for group in groups.values():
        joined = torch.cat(list(group.values())).cpu().double().numpy()
        start = 0
        for index, tensor in group.items():
            arrays[index] = joined[start : start + tensor.numel()]
            start += tensor.numel()
    return arrays
