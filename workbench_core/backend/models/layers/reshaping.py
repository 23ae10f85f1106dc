"""The layers that rearrange values or average them, and have no weights."""

import math

from torch import nn

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    fix_by_setting,
    format_shape,
)
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options

_MAX_DIMENSIONS = 8


def flatten(options: Options, context: LayerContext) -> Call:
    return Call(nn.Flatten) if context.shape else Call(modules.Reshape, (1,))


def reshape(options: declared.Reshape, context: LayerContext) -> Call:
    size = math.prod(context.shape)
    stated_size = math.prod(side for side in options.shape if side != -1)
    remainder = size // (stated_size or 1)
    shape = tuple(remainder if side == -1 else side for side in options.shape)
    well_formed = options.shape.count(-1) <= 1 and 1 <= len(shape) <= _MAX_DIMENSIONS
    if not well_formed or math.prod(shape) != size:
        raise Mismatch(
            f"its shape {format_shape(options.shape)} must hold {size:,} values",
            fix_by_setting(shape=[-1]),
        )
    return Call(modules.Reshape, shape)


def permute(options: declared.Permute, context: LayerContext) -> Call:
    dims = list(range(1, len(context.shape) + 1))
    if options.order and sorted(options.order) != dims:
        raise Mismatch(
            f"its order must name each of 1 to {len(dims)} once", fix_by_setting(order=dims[::-1])
        )
    return Call(modules.Permute, options.order or tuple(dims[::-1]))


def mean(options: declared.Along, context: LayerContext) -> Call:
    if len(context.shape) < 2:
        raise Mismatch("it needs two dimensions or more")
    return Call(modules.Mean, context.resolve_dim(options.dim))


def unfold(options: declared.Unfold, context: LayerContext) -> Call:
    context.require_image()
    context.require_kernel_fits(options.kernel_size, options.padding)
    return Call(nn.Unfold, options.kernel_size, padding=options.padding, stride=options.stride)


def roll(options: declared.Roll, context: LayerContext) -> Call:
    return Call(modules.Roll, options.shift, context.resolve_dim(options.dim))


def windows(options: declared.Windows, context: LayerContext) -> Call:
    length = context.shape[-1]
    if options.size > length:
        raise Mismatch(
            f"its windows of {options.size} must fit into {length}", fix_by_setting(size=length)
        )
    max_count = (length - options.size) // options.step + 1
    count = max_count if options.count == "auto" else options.count
    if count > max_count:
        raise Mismatch(
            f"only {max_count} windows fit; more would read beyond the end",
            fix_by_setting(count="auto"),
        )
    return Call(modules.Windows, options.size, options.step, count)


def identity(options: Options, context: LayerContext) -> Call:
    return Call(nn.Identity)
