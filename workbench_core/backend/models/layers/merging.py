"""The layers that merge several inputs into one."""

import math

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    Shape,
    fix_by_inserting,
    fix_by_setting,
)
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.faults import Fix

_MAX_STRIDE = 63


def add(options: Options, context: LayerContext) -> Call:
    _require_broadcastable(context)
    return Call(modules.Add)


def multiply(options: Options, context: LayerContext) -> Call:
    _require_broadcastable(context)
    return Call(modules.Multiply)


def concat(options: declared.Along, context: LayerContext) -> Call:
    dim = context.resolve_dim(options.dim)

    def without_dim(shape: Shape) -> Shape:
        return shape[: dim - 1] + shape[dim:]

    for place, shape in enumerate(context.inputs):
        if len(shape) != len(context.shape) or without_dim(shape) != without_dim(context.shape):
            fix = _projection(context, place, match_channels=dim > 1)
            raise Mismatch(f"its inputs may differ in dimension {dim} only", fix)
    return Call(modules.Concat, dim)


def einsum(options: declared.Einsum, context: LayerContext) -> Call:
    operands, arrow, result = options.equation.replace(" ", "").partition("->")
    terms = [*operands.split(","), result]
    batch = terms[0][:1]
    # Any other use of the batch's letter would let one sample affect another.
    keeps_batch = batch.isalpha() and all(
        term.startswith(batch) and term.count(batch) == 1 for term in terms
    )
    count = len(context.inputs)
    if not arrow or not keeps_batch or len(terms) != count + 1:
        raise Mismatch(
            f"its equation needs {count} terms and a result, each with the batch's letter first "
            "and nowhere else",
            fix_by_setting(equation=",".join(["b..."] * count) + "->b..."),
        )
    return Call(modules.Einsum, options.equation)


def _require_broadcastable(context: LayerContext) -> None:
    for place, shape in enumerate(context.inputs):
        # Broadcasting across a different number of dimensions would mix up the samples.
        if len(shape) != len(context.shape) or any(
            a != b and 1 not in (a, b) for a, b in zip(context.shape, shape, strict=True)
        ):
            fix = _projection(context, place, match_channels=True)
            raise Mismatch("its inputs must have the same shape", fix)


def _projection(context: LayerContext, other: int, match_channels: bool) -> Fix | None:
    """A layer that gives the first input and input number `other` the same shape, if any does."""
    first, second = context.shape, context.inputs[other]
    if len(first) != len(second):
        if min(len(first), len(second)) != 1:
            return None
        return fix_by_inserting("flatten", 0 if len(first) > len(second) else other)
    # The larger of the two is the one to change.
    if math.prod(first[1:]) > math.prod(second[1:]):
        place, given, wanted = 0, first, second
    else:
        place, given, wanted = other, second, first
    if len(given) == 3:
        return _image_projection(place, given, wanted, match_channels)
    if given[:-1] == wanted[:-1]:
        return fix_by_inserting("linear", place, out_features=wanted[-1])
    return None


def _image_projection(place: int, given: Shape, wanted: Shape, match_channels: bool) -> Fix | None:
    """A strided 1x1 convolution, as on a ResNet's skip connection, or else a pool."""
    stride = math.ceil(given[1] / wanted[1])
    strided_size = tuple(math.ceil(side / stride) for side in given[1:])
    if strided_size == wanted[1:] and stride <= _MAX_STRIDE:
        out_channels = wanted[0] if match_channels else "same"
        return fix_by_inserting(
            "conv2d", place, out_channels=out_channels, kernel_size=1, stride=stride, bias=False
        )
    if wanted[1] == wanted[2]:
        return fix_by_inserting("adaptive_avg_pool", place, size=wanted[1])
    return None
