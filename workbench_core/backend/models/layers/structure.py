"""Inputs, outputs and blocks, the layers that change gradients, and the user's own modules."""

from torch import nn

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, fix_by_setting
from workbench_core.backend.models.user_class import UserClass
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.user_code import split_reference


def block(options: declared.Block, context: LayerContext) -> Call:
    """A block without nodes. `build.py` makes the module of any other block from its nodes."""
    return Call(nn.Identity)


def input(options: declared.Input, context: LayerContext) -> Call:
    size = context.shape[0]
    start = options.first - 1
    stop = size if options.count == "rest" else start + options.count
    if not start < stop <= size:
        raise Mismatch(
            f"there are only {size} channels or features to take from",
            fix_by_setting(first=1, count="rest"),
        )
    return Call(modules.Part, start, stop)


def output(options: Options, context: LayerContext) -> Call:
    return Call(nn.Identity)


def gradient_reversal(options: declared.GradientReversal, context: LayerContext) -> Call:
    return Call(modules.GradientReversal, strength=options.strength)


def straight_through(options: declared.StraightThrough, context: LayerContext) -> Call:
    return Call(modules.StraightThrough, function=options.function)


def module(options: declared.Module, context: LayerContext) -> Call:
    reference = split_reference(options.source)
    if reference is None:
        raise Mismatch("its source must name your class, as file.py:Class")
    return UserClass(*reference).call(options.arguments, context, override_defaults=False)
