"""Activations, norms and dropout: the layers that keep their input's shape."""

import math

from torch import nn

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, fix_by_setting
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def relu(options: declared.ReLU, context: LayerContext) -> Call:
    return Call(nn.ReLU, inplace=options.inplace)


def leaky_relu(options: declared.LeakyReLU, context: LayerContext) -> Call:
    return Call(nn.LeakyReLU, options.slope)


def elu(options: Options, context: LayerContext) -> Call:
    return Call(nn.ELU)


def gelu(options: Options, context: LayerContext) -> Call:
    return Call(nn.GELU)


def silu(options: Options, context: LayerContext) -> Call:
    return Call(nn.SiLU)


def tanh(options: Options, context: LayerContext) -> Call:
    return Call(nn.Tanh)


def sigmoid(options: Options, context: LayerContext) -> Call:
    return Call(nn.Sigmoid)


def softmax(options: declared.Along, context: LayerContext) -> Call:
    return Call(nn.Softmax, context.resolve_dim(options.dim))


def dropout(options: declared.Dropout, context: LayerContext) -> Call:
    return Call(nn.Dropout, options.p)


def batch_norm(options: declared.BatchNorm, context: LayerContext) -> Call:
    kinds = {1: nn.BatchNorm1d, 2: nn.BatchNorm1d, 3: nn.BatchNorm2d, 4: nn.BatchNorm3d}
    if len(context.shape) not in kinds:
        raise Mismatch("it needs one to four dimensions")
    return Call(kinds[len(context.shape)], context.shape[0], momentum=options.momentum)


def group_norm(options: declared.GroupNorm, context: LayerContext) -> Call:
    channels = context.shape[0]
    groups = _automatic_groups(context) if options.groups == "auto" else options.groups
    if channels % groups:
        raise Mismatch(
            f"its {groups} groups must divide the {channels} channels",
            fix_by_setting(groups="auto"),
        )
    return Call(nn.GroupNorm, groups, channels)


def _automatic_groups(context: LayerContext) -> int:
    """The most groups, up to 8, that divide the channels and hold more than one value each."""
    for groups in range(8, 1, -1):
        if context.shape[0] % groups == 0 and math.prod(context.shape) > groups:
            return groups
    return 1


def layer_norm(options: declared.LayerNorm, context: LayerContext) -> Call:
    over_all = options.over == "all" or (options.over == "auto" and len(context.shape) == 3)
    return Call(nn.LayerNorm, context.shape if over_all else context.shape[-1], bias=options.bias)


def rms_norm(options: Options, context: LayerContext) -> Call:
    # torch's default eps follows the input's type, and would be 0.008 in bfloat16.
    return Call(nn.RMSNorm, context.shape[-1], eps=1e-5)


def instance_norm(options: Options, context: LayerContext) -> Call:
    size = context.spatial_size()
    if math.prod(size) == 1:
        raise Mismatch("it needs more than one value in each channel")
    kind = nn.InstanceNorm2d if len(size) == 2 else nn.InstanceNorm1d
    return Call(kind, context.shape[0], affine=True)
