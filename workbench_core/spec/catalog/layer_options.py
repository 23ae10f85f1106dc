"""The arguments of each layer. A layer's input sizes are inferred, so none is declared here."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Auto, Options, option

MAX_WIDTH = 65_536
"""The most channels or features that a layer may be given."""

_BIASES = "Add a learned offset in each of its linear layers."
_DROPOUT = "The probability that a value is set to 0 during training."
_KERNEL = "The side of each filter."
_ZEROS = "The number of zeros added on each side of the input."


def _size(default: int | str, help: str, high: int = MAX_WIDTH) -> Any:
    return option(default, help, low=1, high=high)


def _dimension(default: int, help: str) -> Any:
    return option(default, f"{help} 1 is a sample's first, and -1 is its last.", low=-8, high=8)


class Linear(Options):
    """The arguments of `linear`."""

    out_features: int | Literal["classes", "outputs"] = _size(
        "classes",
        "The number of output values. 'classes' and 'outputs' both mean as many as the task needs.",
        1_000_000,
    )
    bias: bool = option(True, "Add a learned offset to each output.")


class Conv(Options):
    """The arguments of `conv1d` and `conv2d`."""

    out_channels: int | Literal["same", "classes", "outputs"] = _size(
        16,
        "The number of feature maps. 'same' means as many as the input has; 'classes' and "
        "'outputs' mean as many as the task needs.",
    )
    kernel_size: int = _size(3, _KERNEL, 63)
    stride: int = _size(1, "How far a filter moves at a time. 2 halves each side.", 63)
    padding: int | Literal["same"] = option(
        "same",
        f"{_ZEROS} 'same' adds enough to keep the size, given an odd kernel and a stride of 1.",
        low=0,
        high=63,
    )
    bias: bool = option(
        True, "Add a learned offset to each feature map. It has no effect before BatchNorm."
    )
    groups: int | Literal["depthwise"] = _size(
        1,
        "Split the channels into this many groups, each with its own filters. 'depthwise' makes "
        "one group for each input channel.",
    )
    dilation: int = _size(
        1, "The distance between the values that a filter reads. 1 reads neighbours.", 63
    )


class ConvTranspose(Options):
    """The arguments of `conv_transpose2d`."""

    out_channels: int | Literal["same", "classes", "outputs"] = _size(
        16, "The number of feature maps. The words mean the same as for conv2d."
    )
    kernel_size: int = _size(
        2, f"{_KERNEL} A multiple of the stride reduces checkerboard patterns.", 63
    )
    stride: int = _size(2, "How many times larger each side becomes.", 63)
    padding: int = option(
        0, "The number of pixels cut from each side of the output.", low=0, high=63
    )
    bias: bool = option(True, "Add a learned offset to each feature map.")


class Upsample(Options):
    """The arguments of `upsample`."""

    factor: int = _size(2, "How many times larger each side becomes.", 64)
    mode: Literal["nearest", "linear"] = option(
        "nearest", "'nearest' repeats each value, and 'linear' interpolates between values."
    )


class PixelShuffle(Options):
    """The arguments of `pixel_shuffle`."""

    factor: int = _size(
        2, "How many times larger each side becomes. The channels are divided by its square.", 64
    )


class Pool(Options):
    """The arguments of `max_pool` and `avg_pool`."""

    kernel_size: int = _size(2, "The side of each window.", 63)
    stride: int | Auto = _size(
        "auto", "How far the window moves at a time. 'auto' is its side, so none overlap.", 63
    )
    padding: int = option(
        0, "The padding on each side of the input, up to half a window.", low=0, high=31
    )


class AdaptivePool(Options):
    """The arguments of `adaptive_avg_pool`."""

    size: int = _size(4, "The side of the output.", 4096)


class BatchNorm(Options):
    """The arguments of `batch_norm`."""

    momentum: float = option(
        0.1, "How much each batch counts in the running mean and variance.", low=0, high=1
    )


class GroupNorm(Options):
    """The arguments of `group_norm`."""

    groups: int | Auto = _size(
        "auto",
        "The number of groups, which must divide the channels. 'auto' takes the most that fit, "
        "up to 8.",
    )


class LayerNorm(Options):
    """The arguments of `layer_norm`."""

    over: Literal["last", "all"] | Auto = option(
        "auto",
        "The dimensions that are normalised together. 'auto' means 'all' for images, and 'last' "
        "for anything else.",
    )
    bias: bool = option(True, "Add a learned offset after the learned scale.")


class ReLU(Options):
    """The arguments of `relu`."""

    inplace: bool = option(False, "Overwrite the input instead of allocating an output.")


class LeakyReLU(Options):
    """The arguments of `leaky_relu`."""

    slope: float = option(0.01, "The factor that negative values are multiplied by.", low=0, high=1)


class Along(Options):
    """The arguments of the layers that work along one dimension: `softmax`, `concat` and `mean`."""

    dim: int = _dimension(1, "The dimension to work along.")


class Dropout(Options):
    """The arguments of `dropout`."""

    p: float = option(0.5, _DROPOUT, low=0, high=1)


class Embedding(Options):
    """The arguments of `embedding`."""

    count: int | Literal["vocabulary"] = _size(
        256,
        "The number of different ids. 'vocabulary' means as many as the tokenizer has. Floats "
        "from 0 to 1, such as pixels, are scaled and rounded to ids.",
        10_000_000,
    )
    width: int = _size(16, "The length of each id's vector.")
    padding_idx: int | Literal["none"] = option(
        "none",
        "An id whose vector stays zero and never trains.",
        low=0,
        high=10_000_000,
        label="Padding id",
    )


class TokenEmbedding(Options):
    """The arguments of `token_embedding`."""

    count: int | Literal["vocabulary"] = _size(
        "vocabulary",
        "The number of different tokens. 'vocabulary' means as many as the tokenizer has.",
        10_000_000,
    )
    width: int = _size(128, "The length of each token's vector.")


class Positions(Options):
    """The arguments of `positions`."""

    kind: Literal["learned", "rotary"] = option(
        "learned",
        "'learned' adds a trained vector to each position. 'rotary' adds nothing here, and has "
        "every causal attention layer turn its queries and keys by their positions.",
    )


class Recurrent(Options):
    """The arguments of `gru` and `lstm`."""

    hidden_size: int = _size(64, "The number of values in the hidden state.")
    layers: int = _size(1, "The number of recurrent layers, each reading the one before.", 64)
    bidirectional: bool = option(
        False, "Also read the sequence backwards, which makes the output twice as wide."
    )
    keep: Literal["last", "all"] = option(
        "last", "'last' returns the final state, and 'all' returns the state at each position."
    )


class Attention(Options):
    """The arguments of `attention`."""

    heads: int = _size(4, "The number of attention heads. It must divide the input's width.", 1024)
    dropout: float = option(0.0, _DROPOUT, low=0, high=1)


class Transformer(Attention):
    """The arguments of `transformer`."""

    expansion: int = _size(4, "How many times wider than the input the MLP's hidden layer is.", 64)


class CausalAttention(Attention):
    """The arguments of `causal_attention`."""

    bias: bool = option(False, _BIASES)


class FeedForward(Options):
    """The arguments of `feed_forward`."""

    gated: bool = option(
        False,
        "Multiply the hidden layer by a gate (SwiGLU), instead of applying a GELU. It is then two "
        "thirds as wide, which keeps the number of weights about the same.",
    )
    expansion: int = _size(4, "How many times wider than the input a plain hidden layer is.", 64)
    bias: bool = option(False, _BIASES)
    dropout: float = option(0.0, _DROPOUT, low=0, high=1)


class TokenHead(Options):
    """The arguments of `token_head`."""

    tied: bool = option(
        True, "Use the matrix of the model's token embedding, instead of one of its own."
    )


class PaddingMask(Options):
    """The arguments of `padding_mask`."""

    padding_id: int | Auto = option(
        "auto",
        "The id that fills short texts. 'auto' is the tokenizer's, or 0 for other data.",
        low=0,
        high=10_000_000,
    )


class MaskedPool(Options):
    """The arguments of `masked_pool`."""

    reduce: Literal["mean", "max"] = option(
        "mean", "'mean' averages each feature over the tokens, and 'max' keeps its largest value."
    )


class Reshape(Options):
    """The arguments of `reshape`."""

    shape: tuple[int, ...] = option(
        (-1,),
        "The new shape of one sample. One size may be -1, and is then worked out from the others.",
        low=-1,
        high=2**31,
    )


class Permute(Options):
    """The arguments of `permute`."""

    order: tuple[int, ...] = option(
        (),
        "A sample's dimensions, counted from 1, in their new order. An empty list reverses them.",
        low=1,
        high=8,
    )


class Einsum(Options):
    """The arguments of `einsum`."""

    equation: str = option(
        "b...,b...->b...",
        "The equation, as torch.einsum takes it. Each term must start with the batch's letter.",
    )


class Unfold(Options):
    """The arguments of `unfold`."""

    kernel_size: int = _size(3, "The side of each patch.", 63)
    stride: int = _size(1, "The distance from one patch to the next.", 63)
    padding: int = option(0, _ZEROS, low=0, high=63)


class Roll(Options):
    """The arguments of `roll`."""

    shift: int = option(
        1,
        "How many places each value moves. A negative number moves it backwards.",
        low=-(2**20),
        high=2**20,
    )
    dim: int = _dimension(-1, "The dimension to move along.")


class Windows(Options):
    """The arguments of `windows`."""

    size: int = _size(3, "The length of each window along the last dimension.", 2**20)
    step: int = _size(1, "The distance from one window to the next.", 2**20)
    count: int | Auto = _size(
        "auto", "The number of windows. 'auto' takes all that fit, and more are refused.", 2**20
    )


class GradientReversal(Options):
    """The arguments of `gradient_reversal`."""

    strength: float = option(
        1.0, "The factor that the flipped gradient is multiplied by.", low=0, high=1000
    )


class StraightThrough(Options):
    """The arguments of `straight_through`."""

    function: Literal["sign", "round"] = option(
        "sign", "The function of the forward pass. The backward pass ignores it."
    )


class Module(Options):
    """The arguments of `module`, the node that runs a class of the user's."""

    source: str = option(
        "", "Your own nn.Module, as file.py:Class or package.module:Class.", editor="class"
    )
    arguments: dict[str, bool | int | float | str] = option(
        {},
        "Keyword arguments for its constructor. As a value, 'channels' stands for the input's "
        "first size, 'features' for its last size, and 'classes' for the number of classes.",
    )


class Block(Options):
    """The arguments of `block`, apart from its nodes."""

    repeat: int = _size(1, "How many copies run in a row, each with weights of its own.", 1000)


class Input(Options):
    """The arguments of `input`."""

    first: int = _size(1, "The first channel or feature that it takes, counted from 1.", 10**7)
    count: int | Literal["rest"] = _size(
        "rest", "How many channels or features it takes. 'rest' goes on to the last one.", 10**7
    )
