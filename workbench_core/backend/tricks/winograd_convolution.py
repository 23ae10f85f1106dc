"""A 3x3 convolution by Winograd's algorithm, as Lavin and Gray (2016) apply it to networks.

The input and the filter are both moved to a basis in which convolving takes one multiplication
for each point of a tile. A tile of 6x6 outputs then needs 64 of them in place of 324.
An exported script gets a copy of these definitions, so they use nothing but torch.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn


def tile_transforms(outputs: int) -> tuple[Tensor, Tensor, Tensor]:
    """The matrices for the inputs, the filter and the result of a row of that many outputs.

    They evaluate polynomials at a few small points and at infinity. More points would lose
    precision, which is why a tile is at most six outputs wide.
    """
    points = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5][: outputs + 1], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        at_infinity = torch.eye(terms, dtype=torch.float64)[-1:]
        return torch.cat([points[:, None] ** torch.arange(terms), at_infinity])

    return evaluation(outputs + 2).inverse().T, evaluation(3), evaluation(outputs).T


class AxisTransforms(NamedTuple):
    """The matrices for one axis of a feature map, which is cut into equal tiles."""

    of_input: Tensor
    """Points x tiles x pixels. The zero padding is built in."""
    of_filter: Tensor
    """Points x 3."""
    of_result: Tensor
    """Outputs x points x tiles."""
    tile_size: int


@cache
@torch.inference_mode(False)
def axis_transforms(pixels: int, padding: int, dtype: torch.dtype) -> AxisTransforms:
    outputs = pixels + 2 * padding - 2
    tiles = math.ceil(outputs / 6)
    size = math.ceil(outputs / tiles)
    tile_input, of_filter, tile_result = tile_transforms(size)
    of_input = torch.zeros(size + 2, tiles, tiles * size + 2, dtype=dtype)
    of_result = torch.zeros(tiles * size, size + 2, tiles, dtype=dtype)
    for tile in range(tiles):
        first = tile * size
        of_input[:, tile, first : first + size + 2] = tile_input
        of_result[first : first + size, :, tile] = tile_result
    of_input = of_input[..., padding : padding + pixels].contiguous()
    return AxisTransforms(of_input, of_filter.to(dtype), of_result[:outputs], size)


def transform_maps(maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Multiplies maps of height x width x anything by one matrix along each of the two axes."""
    maps = (down @ maps.flatten(1)).view(len(down), maps.shape[1], -1)
    return torch.bmm(across.expand(len(down), -1, -1), maps)


def winograd_conv2d(x: Tensor, weight: Tensor, padding: tuple[int, ...]) -> Tensor:
    """Equals `F.conv2d` with a 3x3 weight, apart from rounding. Its result is channels-last."""
    samples, in_channels, height, width = x.shape
    out_channels = len(weight)
    rows = axis_transforms(height, padding[0], x.dtype)
    columns = axis_transforms(width, padding[1], x.dtype)
    taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
    filters = torch.kron(rows.of_filter, columns.of_filter) @ taps
    filters = filters.view(-1, in_channels, out_channels)
    maps = x.permute(2, 3, 0, 1).reshape(height, width, -1)
    strips = []
    # One row of tiles at a time is small enough to stay in the processor's cache.
    for tile, of_result in enumerate(rows.of_result.split(rows.tile_size)):
        points = transform_maps(maps, rows.of_input[:, tile], columns.of_input.flatten(0, 1))
        products = torch.bmm(points.view(len(filters), -1, in_channels), filters)
        products = products.view(len(rows.of_filter), -1, samples * out_channels)
        down = of_result[..., tile].contiguous()
        strip = transform_maps(products, down, columns.of_result.flatten(1))
        strips.append(strip.unflatten(2, (samples, out_channels)).permute(2, 0, 1, 3))
    return torch.cat(strips, dim=1).contiguous().permute(0, 3, 1, 2)


def is_channels_last(tensor: Tensor) -> bool:
    return tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()


class WinogradConv2d(nn.Conv2d):
    """Trains by Winograd's algorithm on small maps. In eval mode it is a plain convolution."""

    largest_map: int

    @property
    def padding_in_pixels(self) -> tuple[int, ...]:
        if isinstance(self.padding, str):
            return (1, 1) if self.padding == "same" else (0, 0)
        return self.padding

    def takes(self, x: Tensor) -> bool:
        """Whether this input goes by Winograd's algorithm, which 16 bits are too coarse for."""
        is_precise = x.element_size() >= 4 and not torch.is_autocast_enabled("cpu")
        is_batch = x.ndim == 4 and x.numel() > 0 and x.shape[1] == self.in_channels
        if not (self.training and x.is_cpu and is_precise and is_batch):
            return False
        sides = zip(x.shape[2:], self.padding_in_pixels, strict=True)
        return all(3 - 2 * padding <= side <= self.largest_map for side, padding in sides)

    def forward(self, x: Tensor) -> Tensor:
        if not self.takes(x):
            return super().forward(x)
        output = winograd_conv2d(x, self.weight, self.padding_in_pixels)
        if self.bias is not None:
            output = output + self.bias[:, None, None]
        if is_channels_last(x) or is_channels_last(self.weight):
            return output
        return output.contiguous()  # The model may call .view on it.


def use_winograd(model: nn.Module, names: list[str], largest_map: int) -> None:
    """Converts the named convolutions in place."""
    for name in names:
        layer = model.get_submodule(name)
        layer.__class__ = WinogradConv2d
        layer.largest_map = largest_map  # type: ignore[assignment]
