"""Builds each catalog layer from its arguments and the shape of one input sample."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from workbench_core.catalog import layers as declared
from workbench_core.catalog.options import Options


@dataclass(frozen=True)
class Site:
    """What a layer may know of its place in the graph."""

    shape: tuple[int, ...]
    classes: int

    def image_channels(self) -> int:
        if len(self.shape) != 3:
            raise ValueError(
                "it needs an image. Put it before the flatten, or for features use mlp"
            )
        return self.shape[0]


class Add(nn.Module):
    def forward(self, first: Tensor, *rest: Tensor) -> Tensor:
        return sum(rest, first)


class Concat(nn.Module):
    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, dim=1)


def linear(a: declared.Linear, site: Site) -> nn.Module:
    width = site.classes if a.out_features == "classes" else a.out_features
    return nn.Linear(site.shape[-1], width, bias=a.bias)


def conv2d(a: declared.Conv2d, site: Site) -> nn.Module:
    padding = a.kernel_size // 2 if a.padding == "same" else a.padding
    return nn.Conv2d(
        site.image_channels(), a.out_channels, a.kernel_size, a.stride, padding, bias=a.bias
    )


def batch_norm(a: declared.BatchNorm, site: Site) -> nn.Module:
    kind = nn.BatchNorm2d if len(site.shape) == 3 else nn.BatchNorm1d
    return kind(site.shape[0], momentum=a.momentum)


def relu(a: declared.ReLU, site: Site) -> nn.Module:
    return nn.ReLU(a.inplace)


def gelu(a: Options, site: Site) -> nn.Module:
    return nn.GELU()


def tanh(a: Options, site: Site) -> nn.Module:
    return nn.Tanh()


def max_pool(a: declared.Pool, site: Site) -> nn.Module:
    site.image_channels()
    return nn.MaxPool2d(a.kernel_size)


def avg_pool(a: declared.Pool, site: Site) -> nn.Module:
    site.image_channels()
    return nn.AvgPool2d(a.kernel_size)


def global_avg_pool(a: Options, site: Site) -> nn.Module:
    site.image_channels()
    return nn.AdaptiveAvgPool2d(1)


def dropout(a: declared.Dropout, site: Site) -> nn.Module:
    return nn.Dropout(a.p)


def flatten(a: Options, site: Site) -> nn.Module:
    return nn.Flatten()


def add(a: Options, site: Site) -> nn.Module:
    return Add()


def concat(a: Options, site: Site) -> nn.Module:
    return Concat()
