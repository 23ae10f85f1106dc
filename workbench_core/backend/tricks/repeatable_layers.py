"""Deterministic forms of the layers whose backward pass has no deterministic CUDA kernel."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def lacks_deterministic_kernel(layer: nn.Module) -> bool:
    if type(layer) in (nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d):
        return layer.output_size not in (1, (1,), (1, 1))  # For those, torch takes a plain mean.
    if type(layer) in (nn.AdaptiveMaxPool1d, nn.AdaptiveMaxPool2d):
        return not layer.return_indices
    return type(layer) is nn.Upsample and layer.mode == "linear"


def use_deterministic_layers(model: nn.Module) -> None:
    """Has such layers compute the same from operations that do have deterministic kernels."""
    for layer in filter(lacks_deterministic_kernel, model.modules()):
        if isinstance(layer, nn.Upsample):
            layer.forward = partial(upsample_as_image, layer)  # type: ignore[method-assign]
        else:
            layer.forward = partial(pool_by_slices, layer)


def pool_by_slices(layer: nn.Module, x: Tensor) -> Tensor:
    """Adaptive pooling, along one axis after another."""
    axes = 1 if isinstance(layer, nn.AdaptiveAvgPool1d | nn.AdaptiveMaxPool1d) else 2
    takes_mean = isinstance(layer, nn.AdaptiveAvgPool1d | nn.AdaptiveAvgPool2d)
    wanted: Any = layer.output_size
    sizes = wanted if isinstance(wanted, tuple | list) else [wanted] * axes
    # Columns go first, so that of equal maxima the same one gets the gradient as in torch.
    for axis, size in zip((-1, -2), reversed(sizes), strict=False):
        length = x.shape[axis]
        if size is None or size == length:
            continue
        pooled = []
        for index in range(size):
            start = index * length // size
            end = ((index + 1) * length + size - 1) // size
            window = x.narrow(axis, start, end - start)
            pooled.append(window.mean(axis) if takes_mean else window.max(axis).values)
        x = torch.stack(pooled, axis)
    return x


def upsample_as_image(layer: nn.Upsample, x: Tensor) -> Tensor:
    """Linear upsampling of a signal, as bilinear upsampling of an image with a single row."""

    def with_one_row(value: Any) -> tuple[Any, ...] | None:
        if value is None:
            return None
        return (1, *value) if isinstance(value, tuple | list) else (1, value)

    size, factor = with_one_row(layer.size), with_one_row(layer.scale_factor)
    image = F.interpolate(
        x[:, :, None], size, factor, "bilinear", layer.align_corners, layer.recompute_scale_factor
    )
    return image[:, :, 0]
