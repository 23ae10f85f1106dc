"""Works out one layer's output shape and costs on the meta device, where it takes no memory."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.graph_traits import is_tied
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, Shape
from workbench_core.spec.catalog.layer_options import Module
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.nodes import Node

BYTES_PER_VALUE = 4
"""Sizes are given for fp32."""

_BATCH_SIZE = 2
_MAX_CACHED = 8192


@dataclass(frozen=True)
class Placed:
    """A node whose input shapes are known, with its output shape and its costs for one sample.

    The costs of a block cover all its repeats.
    """

    shape: Shape
    parameters: int = 0
    flops: int = 0
    """Counts matrix products and convolutions in the forward pass, with a multiply-add as two."""
    bytes: int = 0
    """The size of its output."""
    call: Call | None = None
    """Makes its module. A block has none."""
    repeats: tuple[dict[str, "Placed"], ...] = ()
    """For a block: the nodes of each repeat, by id."""


_cache: dict[Hashable, Placed] = {}


def place_layer(node: Node, context: LayerContext) -> Placed:
    """Measures a node that is not a block. Raises `Mismatch`, or whatever its module raises."""
    key = (node.signature, context, _user_source(node))
    if key not in _cache:
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        with torch.random.fork_rng(devices=[]):
            _cache[key] = _measure(node, context)
    return _cache[key]


def _user_source(node: Node) -> tuple[str, ...]:
    """A digest of the user's code that the node runs, so that editing it takes effect."""
    if not isinstance(node.arguments, Module):
        return ()
    return user_code.digests_of([node.arguments.source])


def _measure(node: Node, context: LayerContext) -> Placed:
    entry = LAYERS.get(node.op)
    call = entry.load()(node.arguments, context)
    # The user's code may look at its values, which meta tensors lack.
    with torch.device("cpu" if isinstance(node.arguments, Module) else "meta"):
        layer = call.make().eval()
        inputs = [torch.zeros(_BATCH_SIZE, *shape) for shape in context.inputs]
    flops = 0
    # Meta kernels are written in Python and take milliseconds, so they run only where needed.
    if entry.keeps_shape and len(set(context.inputs)) == 1:
        shape = context.shape
    elif entry.needs_flop_counter:
        with FlopCounterMode(display=False) as counter:
            shape = _output_shape(layer, inputs)
        flops = counter.get_total_flops() // _BATCH_SIZE
    else:
        shape = _output_shape(layer, inputs)
    if entry.family == "weights":
        # A filter is applied once for each output value, or if transposed for each input value.
        applications = math.prod(context.shape if getattr(layer, "transposed", False) else shape)
        flops = 2 * applications * layer.weight[0].numel()
    parameters = 0 if is_tied(node) else sum(weight.numel() for weight in layer.parameters())
    return Placed(shape, parameters, flops, BYTES_PER_VALUE * math.prod(shape), call)


def _output_shape(layer: nn.Module, inputs: list[Tensor]) -> Shape:
    output = layer(*inputs)
    if not isinstance(output, Tensor) or output.shape[:1] != (_BATCH_SIZE,):
        raise Mismatch("it must return one tensor, with the batch first")
    return tuple(output.shape[1:])
