"""The arguments of each layer. Input sizes are inferred, never declared."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Auto, Options, option

MAX_WIDTH = 65_536


def _size(default: Any, help: str, high: int = MAX_WIDTH, **more: Any) -> Any:
    return option(default, help, low=1, high=high, **more)


def _dims(default: Any, help: str) -> Any:
    return option(default, f"{help} 1 is a sample's first; -1 is its last.", low=-8, high=8)


class Linear(Options):
    out_features: int | Literal["classes", "outputs"] = _size(
        "classes",
        "Width of the output. 'classes' and 'outputs' both mean as many as the task needs.",
        1_000_000,
    )
    bias: bool = option(True, "Add a learned offset.")


class Conv(Options):
    out_channels: int | Literal["same", "classes", "outputs"] = _size(
        16, "Number of feature maps; 'same' follows the input, and the other words the task."
    )
    kernel_size: int = _size(3, "Side of the kernel.", 63)
    stride: int = _size(1, "Distance between kernel positions.", 63)
    padding: int | Literal["same"] = option(
        "same", "Zeros added on each side; 'same' is half the kernel's reach.", low=0, high=63
    )
    bias: bool = option(True, "Add a learned offset; redundant before BatchNorm.")
    groups: int | Literal["depthwise"] = _size(
        1, "Separate sets of channels; 'depthwise' is one for each input channel."
    )
    dilation: int = _size(1, "Distance between the kernel's taps.", 63)


class ConvTranspose(Options):
    out_channels: int | Literal["same", "classes", "outputs"] = _size(16, "Number of feature maps.")
    kernel_size: int = _size(2, "Side of the kernel; a multiple of the stride avoids checkers.", 63)
    stride: int = _size(2, "How many times larger the output is.", 63)
    padding: int = option(0, "Pixels cut from each side of the output.", low=0, high=63)
    bias: bool = option(True, "Add a learned offset.")


class Upsample(Options):
    factor: int = _size(2, "How many times larger each side becomes.", 64)
    mode: Literal["nearest", "linear"] = option("nearest", "How new values are filled in.")


class PixelShuffle(Options):
    factor: int = _size(2, "Each side grows by this, and the channels shrink by its square.", 64)


class Pool(Options):
    kernel_size: int = _size(2, "Side of the window.", 63)
    stride: int | Auto = _size("auto", "Distance between windows; 'auto' is their side.", 63)
    padding: int = option(0, "Added on each side.", low=0, high=31)


class AdaptivePool(Options):
    size: int = _size(4, "Side of the output, whatever the input's.", 4096)


class BatchNorm(Options):
    momentum: float = option(0.1, "Weight of each batch in the running statistics.", low=0, high=1)


class GroupNorm(Options):
    groups: int | Auto = _size("auto", "Sets of channels; 'auto' is the most that fit, up to 8.")


class LayerNorm(Options):
    over: Literal["last", "all"] | Auto = option(
        "auto", "The dimensions normalised together; 'auto' is all for images, else the last."
    )


class ReLU(Options):
    inplace: bool = option(False, "Overwrite the input instead of allocating an output.")


class LeakyReLU(Options):
    slope: float = option(0.01, "The slope below zero.", low=0, high=1)


class Along(Options):
    dim: int = _dims(1, "The dimension to work along.")


class Dropout(Options):
    p: float = option(0.5, "Share of values zeroed while training.", low=0, high=1)


class Embedding(Options):
    count: int = _size(
        256, "Distinct ids. Floats from 0 to 1, such as pixels, are rounded to these.", 10_000_000
    )
    width: int = _size(16, "Length of each id's vector.")
    padding_idx: int | Literal["none"] = option(
        "none",
        "An id whose vector stays zero and never trains.",
        low=0,
        high=10_000_000,
        label="Padding id",
    )


class Recurrent(Options):
    hidden_size: int = _size(64, "Width of the state.")
    layers: int = _size(1, "Stacked layers.", 64)
    bidirectional: bool = option(False, "Also read backwards, which doubles the output.")
    keep: Literal["last", "all"] = option("last", "The final state, or one for each position.")


class Attention(Options):
    heads: int = _size(4, "Must divide the width.", 1024)
    dropout: float = option(0.0, "Share of values zeroed while training.", low=0, high=1)


class Transformer(Attention):
    expansion: int = _size(4, "How many times wider the MLP is inside.", 64)


class Reshape(Options):
    shape: tuple[int, ...] = option(
        (-1,), "Of one sample; one -1 takes what is left.", low=-1, high=2**31
    )


class Permute(Options):
    order: tuple[int, ...] = option(
        (),
        "A sample's dimensions, counted from 1, in their new order. Empty reverses them.",
        low=1,
        high=8,
    )


class Einsum(Options):
    equation: str = option(
        "b...,b...->b...", "As torch.einsum takes it. Each term starts with the batch's letter."
    )


class Unfold(Options):
    kernel_size: int = _size(3, "Side of each patch.", 63)
    stride: int = _size(1, "Distance between patches.", 63)
    padding: int = option(0, "Zeros added on each side.", low=0, high=63)


class Roll(Options):
    shift: int = option(
        1, "Places to move by; what falls off comes round.", low=-(2**20), high=2**20
    )
    dim: int = _dims(-1, "The dimension to move along.")


class Windows(Options):
    size: int = _size(3, "Length of each window along the last dimension.", 2**20)
    step: int = _size(1, "Distance between windows.", 2**20)
    count: int | Auto = _size("auto", "How many; 'auto' is all that fit. More are refused.", 2**20)


class GradientReversal(Options):
    strength: float = option(1.0, "The gradient is multiplied by minus this.", low=0, high=1000)


class StraightThrough(Options):
    function: Literal["sign", "round"] = option(
        "sign", "Applied going forward; the gradient passes as if it were not there."
    )


class Module(Options):
    source: str = option("", "Your own nn.Module, as file.py:Class.", editor="class")
    arguments: dict[str, bool | int | float | str] = option(
        {},
        "For its constructor. The words 'channels', 'features' and 'classes' stand for the "
        "input's first and last size and the data's classes.",
    )


class Block(Options):
    repeat: int = _size(1, "Copies in a row, each with weights of its own.", 1000)


class Input(Options):
    first: int = _size(1, "The first of the sample's channels, or features, that it takes.", 10**7)
    count: int | Literal["rest"] = _size("rest", "How many it takes.", 10**7)
