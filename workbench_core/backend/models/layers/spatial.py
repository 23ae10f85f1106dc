"""Linear layers, convolutions, pools and upsamplers."""

import math

from torch import nn

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import Mismatch, Site, change, insert
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def linear(a: declared.Linear, site: Site) -> Call:
    if not site.shape:
        raise Mismatch("it needs at least one dimension", insert("reshape", shape=[1]))
    return Call(nn.Linear, site.shape[-1], site.channels(a.out_features), bias=a.bias)


def _convolution(kind: type[nn.Module], a: declared.Conv, site: Site) -> Call:
    given, made = site.shape[0], site.channels(a.out_channels)
    groups = given if a.groups == "depthwise" else a.groups
    if given % groups or made % groups:
        fix = change(groups=math.gcd(given, made, groups))
        raise Mismatch(
            f"its {groups} groups must divide the {given} channels in and the {made} out",
            change(out_channels="same") if a.groups == "depthwise" else fix,
        )
    padding = a.dilation * (a.kernel_size // 2) if a.padding == "same" else a.padding
    site.fit_window(a.kernel_size, padding, a.dilation)
    more = {"stride": a.stride, "padding": padding, "dilation": a.dilation, "groups": groups}
    return Call(kind, given, made, a.kernel_size, **more, bias=a.bias)


def conv1d(a: declared.Conv, site: Site) -> Call:
    if len(site.shape) != 2:
        shape = [site.shape[0] if site.shape[1:] else 1, -1]
        raise Mismatch("it needs channels x length", insert("reshape", shape=shape))
    return _convolution(nn.Conv1d, a, site)


def conv2d(a: declared.Conv, site: Site) -> Call:
    site.image_channels()
    return _convolution(nn.Conv2d, a, site)


def conv_transpose2d(a: declared.ConvTranspose, site: Site) -> Call:
    sizes = site.image_channels(), site.channels(a.out_channels), a.kernel_size
    if (min(site.sides()) - 1) * a.stride + a.kernel_size <= 2 * a.padding:
        raise Mismatch("its padding would cut the whole output away", change(padding=0))
    return Call(nn.ConvTranspose2d, *sizes, stride=a.stride, padding=a.padding, bias=a.bias)


def _by_sides(name: str, site: Site) -> type[nn.Module]:
    return getattr(nn, f"{name}{len(site.sides())}d")


def _pool(name: str, a: declared.Pool, site: Site) -> Call:
    if 2 * a.padding > a.kernel_size:
        raise Mismatch(
            "its padding can be half its window at most", change(padding=a.kernel_size // 2)
        )
    site.fit_window(a.kernel_size, a.padding)
    stride = None if a.stride == "auto" else a.stride
    return Call(_by_sides(name, site), a.kernel_size, stride=stride, padding=a.padding)


def max_pool(a: declared.Pool, site: Site) -> Call:
    return _pool("MaxPool", a, site)


def avg_pool(a: declared.Pool, site: Site) -> Call:
    return _pool("AvgPool", a, site)


def adaptive_avg_pool(a: declared.AdaptivePool, site: Site) -> Call:
    return Call(_by_sides("AdaptiveAvgPool", site), a.size)


def global_avg_pool(a: Options, site: Site) -> Call:
    return Call(_by_sides("AdaptiveAvgPool", site), 1)


def global_max_pool(a: Options, site: Site) -> Call:
    return Call(_by_sides("AdaptiveMaxPool", site), 1)


def upsample(a: declared.Upsample, site: Site) -> Call:
    mode = "bilinear" if len(site.sides()) == 2 and a.mode == "linear" else a.mode
    return Call(nn.Upsample, scale_factor=a.factor, mode=mode)


def pixel_shuffle(a: declared.PixelShuffle, site: Site) -> Call:
    if (channels := site.image_channels()) % (square := a.factor**2):
        fix = insert("conv2d", out_channels=min(channels * square, 65_536), kernel_size=1)
        raise Mismatch(f"it needs a multiple of {square} channels", fix)
    return Call(nn.PixelShuffle, a.factor)
