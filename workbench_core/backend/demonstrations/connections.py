"""Finds out which input channels each output channel of a convolution depends on, by trying it."""

import copy
from collections.abc import Mapping

import torch
from torch import nn

from workbench_core.backend.probes.layers import layers_of
from workbench_core.spec.protocol.connections import Connections

_Convolution = nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d


def connections_from(models: Mapping[str, nn.Module], layer: str) -> list[Connections]:
    """See `ConnectionsRequest`. The list is empty if there is no such convolution."""
    found = {name: each for name, each in layers_of(models) if isinstance(each, _Convolution)}
    names = list(found)
    if not layer and names:
        layer = next((name for name in names if found[name].groups > 1), names[0])
    if layer not in found:
        return []
    chosen = names[names.index(layer) :][:2]
    if found[chosen[-1]].in_channels != found[layer].out_channels:
        chosen = [layer]
    return [_connections_of(name, found[name]) for name in chosen]


@torch.no_grad()
def _connections_of(name: str, layer: _Convolution) -> Connections:
    """Lights one input channel at a time, in a copy of the layer whose weights are all 1."""
    probe = copy.deepcopy(layer)
    probe.weight.fill_(1)
    probe.bias = None
    channels = layer.in_channels
    size = [kernel * gap for kernel, gap in zip(layer.kernel_size, layer.dilation, strict=True)]
    lit = torch.eye(channels, dtype=probe.weight.dtype).view(channels, channels, *[1] * len(size))
    # Some algorithms for convolutions leave rounding errors where the exact result is 0.
    responds = probe(lit.expand(channels, channels, *size)).flatten(2).amax(2) > 0.5
    sources = [column.nonzero().flatten().tolist() for column in responds.T]
    return Connections(layer=name, inputs=channels, weights=layer.weight.numel(), sources=sources)
