"""The layers that merge, reshape or route, and the user's own."""

import inspect
import math

from torch import nn

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call, OwnClass
from workbench_core.backend.models.layer_context import (
    Fix,
    LayerContext,
    Mismatch,
    Shape,
    change,
    format_shape,
    insert,
)
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.user_code import split_reference

_INFERRED = {
    **dict.fromkeys(("channels", "in_channels", "in_chans", "num_channels"), "channels"),
    **dict.fromkeys(("features", "in_features", "dim"), "features"),
    **dict.fromkeys(("classes", "num_classes", "n_classes"), "classes"),
}


def _projection(context: LayerContext, other: int, channels: bool) -> Fix | None:
    """What makes one of two inputs like the other. The larger image is the one to change."""
    place, wanted = other, context.shape
    if math.prod(context.shape[1:]) > math.prod(context.inputs[other][1:]):
        place, wanted = 0, context.inputs[other]
    given = context.inputs[place]
    if len(given) != len(wanted):
        flat = 0 if len(context.shape) > len(context.inputs[other]) else other
        return insert("flatten", flat) if min(len(given), len(wanted)) == 1 else None
    if len(given) == 3:
        stride = -(-given[1] // wanted[1])
        if tuple(-(-side // stride) for side in given[1:]) == wanted[1:] and stride < 64:
            made = wanted[0] if channels else "same"
            return insert(
                "conv2d", place, out_channels=made, kernel_size=1, stride=stride, bias=False
            )
        return (
            insert("adaptive_avg_pool", place, size=wanted[1]) if wanted[1] == wanted[2] else None
        )
    return insert("linear", place, out_features=wanted[-1]) if given[:-1] == wanted[:-1] else None


def _alike(context: LayerContext) -> None:
    for place, shape in enumerate(context.inputs):
        pairs = zip(context.shape, shape, strict=False)
        # Broadcasting across a different number of dimensions would mix up the samples.
        if len(shape) != len(context.shape) or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise Mismatch("its inputs must have the same shape", _projection(context, place, True))


def add(a: Options, context: LayerContext) -> Call:
    _alike(context)
    return Call(modules.Add)


def multiply(a: Options, context: LayerContext) -> Call:
    _alike(context)
    return Call(modules.Multiply)


def concat(a: declared.Along, context: LayerContext) -> Call:
    dim = context.dim(a.dim)

    def others(shape: Shape) -> Shape:
        return len(shape), *shape[: dim - 1], *shape[dim:]

    for place, shape in enumerate(context.inputs):
        if others(shape) != others(context.shape):
            fix = _projection(context, place, channels=dim > 1)
            raise Mismatch(f"its inputs may differ in dimension {dim} only", fix)
    return Call(modules.Concat, dim)


def einsum(a: declared.Einsum, context: LayerContext) -> Call:
    given, arrow, made = a.equation.replace(" ", "").partition("->")
    terms = [*given.split(","), made]
    batch = terms[0][:1]
    sound = all(term[:1] == batch and term.count(batch) == 1 for term in terms) and batch.isalpha()
    if not (arrow and sound and len(terms) == len(context.inputs) + 1):
        raise Mismatch(
            f"its equation needs {len(context.inputs)} terms and a result, each with the batch's "
            "letter first and nowhere else",
            change(equation=",".join(["b..."] * len(context.inputs)) + "->b..."),
        )
    return Call(modules.Einsum, a.equation)


def flatten(a: Options, context: LayerContext) -> Call:
    return Call(nn.Flatten) if context.shape else Call(modules.Reshape, (1,))


def reshape(a: declared.Reshape, context: LayerContext) -> Call:
    size, known = math.prod(context.shape), math.prod(side for side in a.shape if side != -1)
    shape = tuple(size // (known or 1) if side == -1 else side for side in a.shape)
    if math.prod(shape) != size or a.shape.count(-1) > 1 or not 1 <= len(shape) <= 8:
        raise Mismatch(
            f"its shape {format_shape(a.shape)} must hold {size:,} values", change(shape=[-1])
        )
    return Call(modules.Reshape, shape)


def permute(a: declared.Permute, context: LayerContext) -> Call:
    dims = list(range(1, len(context.shape) + 1))
    if a.order and sorted(a.order) != dims:
        raise Mismatch(
            f"its order must name each of 1 to {len(dims)} once", change(order=dims[::-1])
        )
    return Call(modules.Permute, a.order or tuple(dims[::-1]))


def mean(a: declared.Along, context: LayerContext) -> Call:
    if len(context.shape) < 2:
        raise Mismatch("it needs two dimensions or more")
    return Call(modules.Mean, context.dim(a.dim))


def unfold(a: declared.Unfold, context: LayerContext) -> Call:
    context.image_channels()
    context.fit_window(a.kernel_size, a.padding)
    return Call(nn.Unfold, a.kernel_size, padding=a.padding, stride=a.stride)


def roll(a: declared.Roll, context: LayerContext) -> Call:
    return Call(modules.Roll, a.shift, context.dim(a.dim))


def windows(a: declared.Windows, context: LayerContext) -> Call:
    if a.size > (length := context.shape[-1]):
        raise Mismatch(f"its windows of {a.size} must fit into {length}", change(size=length))
    most = (length - a.size) // a.step + 1
    if a.count != "auto" and a.count > most:
        raise Mismatch(
            f"only {most} windows fit; more would read beyond the end", change(count="auto")
        )
    return Call(modules.Windows, a.size, a.step, most if a.count == "auto" else a.count)


def identity(a: Options, context: LayerContext) -> Call:
    return Call(nn.Identity)


output = block = identity
"""A block's module is made from its nodes; an empty one is refused before it comes here."""


def input(a: declared.Input, context: LayerContext) -> Call:
    start, size = a.first - 1, context.shape[0]
    stop = size if a.count == "rest" else start + a.count
    if not start < stop <= size:
        raise Mismatch(f"there are only {size} to take from", change(first=1, count="rest"))
    return Call(modules.Part, start, stop)


def gradient_reversal(a: declared.GradientReversal, context: LayerContext) -> Call:
    return Call(modules.GradientReversal, strength=a.strength)


def straight_through(a: declared.StraightThrough, context: LayerContext) -> Call:
    return Call(modules.StraightThrough, function=a.function)


def own_call(
    source: str, given: dict[str, object], context: LayerContext, only_required: bool
) -> Call:
    """Arguments with usual names, such as `in_channels`, follow the site unless they are given."""
    if (reference := split_reference(source)) is None:
        raise Mismatch("its source must name your class, as file.py:Class")
    own = OwnClass(*reference)
    words = {
        "channels": context.shape[0],
        "features": context.shape[-1],
        "classes": context.classes,
    }
    inferred = {
        name: _INFERRED[name]
        for name, parameter in own.takes().items()
        if name in _INFERRED
        and (
            parameter.default is inspect.Parameter.empty
            or not (only_required or _INFERRED[name] == "features" or name == "channels")
        )
    }
    arguments = {**inferred, **given}
    return Call(
        own, **{k: words.get(v, v) if isinstance(v, str) else v for k, v in arguments.items()}
    )


def module(a: declared.Module, context: LayerContext) -> Call:
    return own_call(a.source, dict(a.arguments), context, only_required=True)
