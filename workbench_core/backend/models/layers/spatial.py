"""Linear layers, convolutions, pools and upsamplers."""

import math

from torch import nn

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, change, insert
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def linear(a: declared.Linear, context: LayerContext) -> Call:
    if not context.shape:
        raise Mismatch("it needs at least one dimension", insert("reshape", shape=[1]))
    return Call(nn.Linear, context.shape[-1], context.channels(a.out_features), bias=a.bias)


def _convolution(kind: type[nn.Module], a: declared.Conv, context: LayerContext) -> Call:
    given, made = context.shape[0], context.channels(a.out_channels)
    groups = given if a.groups == "depthwise" else a.groups
    if given % groups or made % groups:
        fix = change(groups=math.gcd(given, made, groups))
        raise Mismatch(
            f"its {groups} groups must divide the {given} channels in and the {made} out",
            change(out_channels="same") if a.groups == "depthwise" else fix,
        )
    padding = a.dilation * (a.kernel_size // 2) if a.padding == "same" else a.padding
    context.fit_window(a.kernel_size, padding, a.dilation)
    more = {"stride": a.stride, "padding": padding, "dilation": a.dilation, "groups": groups}
    return Call(kind, given, made, a.kernel_size, **more, bias=a.bias)


def conv1d(a: declared.Conv, context: LayerContext) -> Call:
    if len(context.shape) != 2:
        shape = [context.shape[0] if context.shape[1:] else 1, -1]
        raise Mismatch("it needs channels x length", insert("reshape", shape=shape))
    return _convolution(nn.Conv1d, a, context)


def conv2d(a: declared.Conv, context: LayerContext) -> Call:
    context.image_channels()
    return _convolution(nn.Conv2d, a, context)


def conv_transpose2d(a: declared.ConvTranspose, context: LayerContext) -> Call:
    sizes = context.image_channels(), context.channels(a.out_channels), a.kernel_size
    if (min(context.sides()) - 1) * a.stride + a.kernel_size <= 2 * a.padding:
        raise Mismatch("its padding would cut the whole output away", change(padding=0))
    return Call(nn.ConvTranspose2d, *sizes, stride=a.stride, padding=a.padding, bias=a.bias)


def _by_sides(name: str, context: LayerContext) -> type[nn.Module]:
    return getattr(nn, f"{name}{len(context.sides())}d")


def _pool(name: str, a: declared.Pool, context: LayerContext) -> Call:
    if 2 * a.padding > a.kernel_size:
        raise Mismatch(
            "its padding can be half its window at most", change(padding=a.kernel_size // 2)
        )
    context.fit_window(a.kernel_size, a.padding)
    stride = None if a.stride == "auto" else a.stride
    return Call(_by_sides(name, context), a.kernel_size, stride=stride, padding=a.padding)


def max_pool(a: declared.Pool, context: LayerContext) -> Call:
    return _pool("MaxPool", a, context)


def avg_pool(a: declared.Pool, context: LayerContext) -> Call:
    return _pool("AvgPool", a, context)


def adaptive_avg_pool(a: declared.AdaptivePool, context: LayerContext) -> Call:
    return Call(_by_sides("AdaptiveAvgPool", context), a.size)


def global_avg_pool(a: Options, context: LayerContext) -> Call:
    return Call(_by_sides("AdaptiveAvgPool", context), 1)


def global_max_pool(a: Options, context: LayerContext) -> Call:
    return Call(_by_sides("AdaptiveMaxPool", context), 1)


def upsample(a: declared.Upsample, context: LayerContext) -> Call:
    mode = "bilinear" if len(context.sides()) == 2 and a.mode == "linear" else a.mode
    return Call(nn.Upsample, scale_factor=a.factor, mode=mode)


def pixel_shuffle(a: declared.PixelShuffle, context: LayerContext) -> Call:
    if (channels := context.image_channels()) % (square := a.factor**2):
        fix = insert("conv2d", out_channels=min(channels * square, 65_536), kernel_size=1)
        raise Mismatch(f"it needs a multiple of {square} channels", fix)
    return Call(nn.PixelShuffle, a.factor)
