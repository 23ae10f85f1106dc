"""Linear layers, convolutions, pools and upsamplers."""

import math

from torch import nn

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    fix_by_inserting,
    fix_by_setting,
)
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def linear(options: declared.Linear, context: LayerContext) -> Call:
    if not context.shape:
        raise Mismatch("it needs at least one dimension", fix_by_inserting("reshape", shape=[1]))
    return Call(
        nn.Linear, context.shape[-1], context.resolve_size(options.out_features), bias=options.bias
    )


def _convolution(kind: type[nn.Module], options: declared.Conv, context: LayerContext) -> Call:
    in_channels = context.shape[0]
    out_channels = context.resolve_size(options.out_channels)
    groups = in_channels if options.groups == "depthwise" else options.groups
    if in_channels % groups or out_channels % groups:
        if options.groups == "depthwise":
            fix = fix_by_setting(out_channels="same")
        else:
            fix = fix_by_setting(groups=math.gcd(in_channels, out_channels, groups))
        raise Mismatch(
            f"its {groups} groups must divide the {in_channels} input channels and the "
            f"{out_channels} output channels",
            fix,
        )
    if options.padding == "same":
        padding = options.dilation * (options.kernel_size // 2)
    else:
        padding = options.padding
    context.require_kernel_fits(options.kernel_size, padding, options.dilation)
    return Call(
        kind,
        in_channels,
        out_channels,
        options.kernel_size,
        stride=options.stride,
        padding=padding,
        dilation=options.dilation,
        groups=groups,
        bias=options.bias,
    )


def conv1d(options: declared.Conv, context: LayerContext) -> Call:
    if len(context.shape) != 2:
        channels = context.shape[0] if len(context.shape) > 1 else 1
        fix = fix_by_inserting("reshape", shape=[channels, -1])
        raise Mismatch("it needs channels x length", fix)
    return _convolution(nn.Conv1d, options, context)


def conv2d(options: declared.Conv, context: LayerContext) -> Call:
    context.require_image()
    return _convolution(nn.Conv2d, options, context)


def conv_transpose2d(options: declared.ConvTranspose, context: LayerContext) -> Call:
    context.require_image()
    uncropped_side = (min(context.spatial_size()) - 1) * options.stride + options.kernel_size
    if uncropped_side <= 2 * options.padding:
        raise Mismatch("its padding would cut the whole output away", fix_by_setting(padding=0))
    return Call(
        nn.ConvTranspose2d,
        context.shape[0],
        context.resolve_size(options.out_channels),
        options.kernel_size,
        stride=options.stride,
        padding=options.padding,
        bias=options.bias,
    )


def _class_for_input(name: str, context: LayerContext) -> type[nn.Module]:
    """The 1d or the 2d class of that name, such as `nn.MaxPool2d` for an image."""
    return getattr(nn, f"{name}{len(context.spatial_size())}d")


def _pool(name: str, options: declared.Pool, context: LayerContext) -> Call:
    if 2 * options.padding > options.kernel_size:
        raise Mismatch(
            "its padding can be half its window at most",
            fix_by_setting(padding=options.kernel_size // 2),
        )
    context.require_kernel_fits(options.kernel_size, options.padding)
    stride = None if options.stride == "auto" else options.stride
    return Call(
        _class_for_input(name, context), options.kernel_size, stride=stride, padding=options.padding
    )


def max_pool(options: declared.Pool, context: LayerContext) -> Call:
    return _pool("MaxPool", options, context)


def avg_pool(options: declared.Pool, context: LayerContext) -> Call:
    return _pool("AvgPool", options, context)


def adaptive_avg_pool(options: declared.AdaptivePool, context: LayerContext) -> Call:
    return Call(_class_for_input("AdaptiveAvgPool", context), options.size)


def global_avg_pool(options: Options, context: LayerContext) -> Call:
    return Call(_class_for_input("AdaptiveAvgPool", context), 1)


def global_max_pool(options: Options, context: LayerContext) -> Call:
    return Call(_class_for_input("AdaptiveMaxPool", context), 1)


def upsample(options: declared.Upsample, context: LayerContext) -> Call:
    mode: str = options.mode
    if len(context.spatial_size()) == 2 and mode == "linear":
        mode = "bilinear"
    return Call(nn.Upsample, scale_factor=options.factor, mode=mode)


def pixel_shuffle(options: declared.PixelShuffle, context: LayerContext) -> Call:
    context.require_image()
    channels = context.shape[0]
    square = options.factor**2
    if channels % square:
        out_channels = min(channels * square, declared.MAX_WIDTH)
        fix = fix_by_inserting("conv2d", out_channels=out_channels, kernel_size=1)
        raise Mismatch(f"it needs a multiple of {square} channels", fix)
    return Call(nn.PixelShuffle, options.factor)
