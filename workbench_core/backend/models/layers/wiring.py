"""The layers that merge, reshape or route, and the user's own."""

import inspect
import math

from torch import nn

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call, OwnClass
from workbench_core.backend.models.layer_context import (
    Fix,
    Mismatch,
    Shape,
    Site,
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


def _projection(site: Site, other: int, channels: bool) -> Fix | None:
    """What makes one of two inputs like the other. The larger image is the one to change."""
    place, wanted = other, site.shape
    if math.prod(site.shape[1:]) > math.prod(site.inputs[other][1:]):
        place, wanted = 0, site.inputs[other]
    given = site.inputs[place]
    if len(given) != len(wanted):
        flat = 0 if len(site.shape) > len(site.inputs[other]) else other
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


def _alike(site: Site) -> None:
    for place, shape in enumerate(site.inputs):
        pairs = zip(site.shape, shape, strict=False)
        # Broadcasting across a different number of dimensions would mix up the samples.
        if len(shape) != len(site.shape) or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise Mismatch("its inputs must have the same shape", _projection(site, place, True))


def add(a: Options, site: Site) -> Call:
    _alike(site)
    return Call(modules.Add)


def multiply(a: Options, site: Site) -> Call:
    _alike(site)
    return Call(modules.Multiply)


def concat(a: declared.Along, site: Site) -> Call:
    dim = site.dim(a.dim)

    def others(shape: Shape) -> Shape:
        return len(shape), *shape[: dim - 1], *shape[dim:]

    for place, shape in enumerate(site.inputs):
        if others(shape) != others(site.shape):
            fix = _projection(site, place, channels=dim > 1)
            raise Mismatch(f"its inputs may differ in dimension {dim} only", fix)
    return Call(modules.Concat, dim)


def einsum(a: declared.Einsum, site: Site) -> Call:
    given, arrow, made = a.equation.replace(" ", "").partition("->")
    terms = [*given.split(","), made]
    batch = terms[0][:1]
    sound = all(term[:1] == batch and term.count(batch) == 1 for term in terms) and batch.isalpha()
    if not (arrow and sound and len(terms) == len(site.inputs) + 1):
        raise Mismatch(
            f"its equation needs {len(site.inputs)} terms and a result, each with the batch's "
            "letter first and nowhere else",
            change(equation=",".join(["b..."] * len(site.inputs)) + "->b..."),
        )
    return Call(modules.Einsum, a.equation)


def flatten(a: Options, site: Site) -> Call:
    return Call(nn.Flatten) if site.shape else Call(modules.Reshape, (1,))


def reshape(a: declared.Reshape, site: Site) -> Call:
    size, known = math.prod(site.shape), math.prod(side for side in a.shape if side != -1)
    shape = tuple(size // (known or 1) if side == -1 else side for side in a.shape)
    if math.prod(shape) != size or a.shape.count(-1) > 1 or not 1 <= len(shape) <= 8:
        raise Mismatch(
            f"its shape {format_shape(a.shape)} must hold {size:,} values", change(shape=[-1])
        )
    return Call(modules.Reshape, shape)


def permute(a: declared.Permute, site: Site) -> Call:
    dims = list(range(1, len(site.shape) + 1))
    if a.order and sorted(a.order) != dims:
        raise Mismatch(
            f"its order must name each of 1 to {len(dims)} once", change(order=dims[::-1])
        )
    return Call(modules.Permute, a.order or tuple(dims[::-1]))


def mean(a: declared.Along, site: Site) -> Call:
    if len(site.shape) < 2:
        raise Mismatch("it needs two dimensions or more")
    return Call(modules.Mean, site.dim(a.dim))


def unfold(a: declared.Unfold, site: Site) -> Call:
    site.image_channels()
    site.fit_window(a.kernel_size, a.padding)
    return Call(nn.Unfold, a.kernel_size, padding=a.padding, stride=a.stride)


def roll(a: declared.Roll, site: Site) -> Call:
    return Call(modules.Roll, a.shift, site.dim(a.dim))


def windows(a: declared.Windows, site: Site) -> Call:
    if a.size > (length := site.shape[-1]):
        raise Mismatch(f"its windows of {a.size} must fit into {length}", change(size=length))
    most = (length - a.size) // a.step + 1
    if a.count != "auto" and a.count > most:
        raise Mismatch(
            f"only {most} windows fit; more would read beyond the end", change(count="auto")
        )
    return Call(modules.Windows, a.size, a.step, most if a.count == "auto" else a.count)


def identity(a: Options, site: Site) -> Call:
    return Call(nn.Identity)


output = block = identity
"""A block's module is made from its nodes; an empty one is refused before it comes here."""


def input(a: declared.Input, site: Site) -> Call:
    start, size = a.first - 1, site.shape[0]
    stop = size if a.count == "rest" else start + a.count
    if not start < stop <= size:
        raise Mismatch(f"there are only {size} to take from", change(first=1, count="rest"))
    return Call(modules.Part, start, stop)


def gradient_reversal(a: declared.GradientReversal, site: Site) -> Call:
    return Call(modules.GradientReversal, strength=a.strength)


def straight_through(a: declared.StraightThrough, site: Site) -> Call:
    return Call(modules.StraightThrough, function=a.function)


def own_call(source: str, given: dict[str, object], site: Site, only_required: bool) -> Call:
    """Arguments with usual names, such as `in_channels`, follow the site unless they are given."""
    if (reference := split_reference(source)) is None:
        raise Mismatch("its source must name your class, as file.py:Class")
    own = OwnClass(*reference)
    words = {"channels": site.shape[0], "features": site.shape[-1], "classes": site.classes}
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


def module(a: declared.Module, site: Site) -> Call:
    return own_call(a.source, dict(a.arguments), site, only_required=True)
