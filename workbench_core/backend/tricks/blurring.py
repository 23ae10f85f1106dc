"""Layers that blur before they subsample. Their weights, and the names of those, stay the same.

An exported script gets a copy of these definitions, so they use nothing but torch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.utils import _pair


def blur(x: Tensor, stride: int | tuple[int, int] = 1) -> Tensor:
    """Filter with [1, 2, 1] / 4 along each axis, which is the same as averaging pairs twice."""
    # This pads by reflection. F.pad has no deterministic CUDA kernel for that, and needs 2 pixels.
    for dim in (-1, -2):
        inner = min(1, x.shape[dim] - 1)
        x = torch.cat([x.narrow(dim, inner, 1), x, x.narrow(dim, -1 - inner, 1)], dim)
    return F.avg_pool2d(F.avg_pool2d(x, 2, stride=1), 2, stride=stride)


def blur_input(convolution: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """A forward pre-hook for a strided convolution."""
    return blur(inputs[0]), *inputs[1:]


class MaxBlurPool2d(nn.MaxPool2d):
    """Takes the maximum at every position, and then blurs and subsamples the maxima."""

    def forward(self, x: Tensor) -> Tensor:
        maxima = F.max_pool2d(x, self.kernel_size, 1, self.padding, self.dilation)
        if self.ceil_mode:  # The last window may hang over the edge, and must still give a pixel.
            missing = []
            for axis in (-1, -2):
                stride, size = _pair(self.stride)[axis], maxima.shape[axis]
                overhang = (1 - size) % stride
                starts_inside = size - 1 + overhang < x.shape[axis] + _pair(self.padding)[axis]
                missing += [0, overhang if starts_inside else 0]
            maxima = F.pad(maxima, missing, "replicate")
        return blur(maxima, self.stride)


def blur_layers(model: nn.Module, names: list[str]) -> None:
    """Convert the named max pools and convolutions in place, unless they blur already."""
    for name in names:
        layer = model.get_submodule(name)
        if isinstance(layer, nn.MaxPool2d):
            layer.__class__ = MaxBlurPool2d
        elif blur_input not in layer._forward_pre_hooks.values():
            layer.register_forward_pre_hook(blur_input)
