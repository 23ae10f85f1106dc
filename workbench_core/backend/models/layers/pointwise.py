"""Activations, norms and dropout: the layers that keep their input's shape."""

import math

from torch import nn

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, change
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def relu(a: declared.ReLU, context: LayerContext) -> Call:
    return Call(nn.ReLU, inplace=a.inplace)


def leaky_relu(a: declared.LeakyReLU, context: LayerContext) -> Call:
    return Call(nn.LeakyReLU, a.slope)


def elu(a: Options, context: LayerContext) -> Call:
    return Call(nn.ELU)


def gelu(a: Options, context: LayerContext) -> Call:
    return Call(nn.GELU)


def silu(a: Options, context: LayerContext) -> Call:
    return Call(nn.SiLU)


def tanh(a: Options, context: LayerContext) -> Call:
    return Call(nn.Tanh)


def sigmoid(a: Options, context: LayerContext) -> Call:
    return Call(nn.Sigmoid)


def softmax(a: declared.Along, context: LayerContext) -> Call:
    return Call(nn.Softmax, context.dim(a.dim))


def dropout(a: declared.Dropout, context: LayerContext) -> Call:
    return Call(nn.Dropout, a.p)


def batch_norm(a: declared.BatchNorm, context: LayerContext) -> Call:
    kinds = {1: nn.BatchNorm1d, 2: nn.BatchNorm1d, 3: nn.BatchNorm2d, 4: nn.BatchNorm3d}
    if len(context.shape) not in kinds:
        raise Mismatch("it needs one to four dimensions")
    return Call(kinds[len(context.shape)], context.shape[0], momentum=a.momentum)


def group_norm(a: declared.GroupNorm, context: LayerContext) -> Call:
    channels = context.shape[0]
    roomy = (n for n in range(1, 9) if channels % n == 0 and math.prod(context.shape) > n)
    groups = max(roomy, default=1) if a.groups == "auto" else a.groups
    if channels % groups:
        raise Mismatch(
            f"its {groups} groups must divide the {channels} channels", change(groups="auto")
        )
    return Call(nn.GroupNorm, groups, channels)


def layer_norm(a: declared.LayerNorm, context: LayerContext) -> Call:
    whole = a.over == "all" or (a.over == "auto" and len(context.shape) == 3)
    return Call(nn.LayerNorm, context.shape if whole else context.shape[-1])


def instance_norm(a: Options, context: LayerContext) -> Call:
    if math.prod(sides := context.sides()) == 1:
        raise Mismatch("it needs more than one value in each channel")
    return Call(
        nn.InstanceNorm2d if sides[1:] else nn.InstanceNorm1d, context.shape[0], affine=True
    )
