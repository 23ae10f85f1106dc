"""The layers that a model graph is drawn from.

A new layer is an entry here and a function of the same name in its family's module, under
`backend/models/layers/`. An entry may name another `module` of that package.
"""

from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.catalog import layer_options
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry

Family = Literal["weights", "activation", "norm", "pool", "sequence", "merge", "shape", "special"]

FAMILIES: dict[Family, str] = {
    "weights": "Weights",
    "activation": "Activations",
    "norm": "Norms and dropout",
    "pool": "Pools and upsampling",
    "sequence": "Sequences",
    "merge": "Merging",
    "shape": "Shapes",
    "special": "Structure and your own",
}
"""The heading of each family in the list of layers."""

_MODULES: dict[Family, str] = {
    "weights": "spatial",
    "activation": "pointwise",
    "norm": "pointwise",
    "pool": "spatial",
    "sequence": "sequence",
    "merge": "merging",
    "shape": "reshaping",
    "special": "structure",
}
_MANY = 64


@dataclass(frozen=True, kw_only=True)
class LayerEntry(Entry):
    """A kind of node. Its name is the node's `op`."""

    family: Family
    does: str
    """The help line, which says what the layer does."""
    min_inputs: int = 1
    max_inputs: int = 1
    keeps_shape: bool = False
    """Whether inputs of one shape give an output of that shape, so it need not be run to see."""
    needs_flop_counter: bool = False
    """Whether it may hold matrix products, whose FLOPs can only be counted by running it."""


def _layer(
    name: str,
    title: str,
    family: Family,
    does: str,
    options: type[Options] = Options,
    *,
    min_inputs: int = 1,
    max_inputs: int = 1,
    keeps_shape: bool = False,
    needs_flop_counter: bool = False,
    module: str | None = None,
) -> LayerEntry:
    return LayerEntry(
        name,
        title,
        f"workbench_core.backend.models.layers.{module or _MODULES[family]}:{name}",
        options,
        family=family,
        does=does,
        min_inputs=min_inputs,
        max_inputs=max_inputs,
        keeps_shape=keeps_shape or family in ("activation", "norm"),
        needs_flop_counter=needs_flop_counter or family == "sequence",
    )


LAYERS = Registry(
    "layer",
    _layer(
        "linear",
        "Linear",
        "weights",
        "A fully connected layer. It multiplies the last dimension by a learned matrix.",
        layer_options.Linear,
    ),
    _layer(
        "conv1d",
        "Conv1d",
        "weights",
        "Slides learned filters along a signal of channels × length.",
        layer_options.Conv,
    ),
    _layer(
        "conv2d",
        "Conv2d",
        "weights",
        "Slides learned filters over an image, and makes one feature map for each.",
        layer_options.Conv,
    ),
    _layer(
        "conv_transpose2d",
        "ConvTranspose2d",
        "weights",
        "Enlarges an image with learned filters, as decoders and generators do.",
        layer_options.ConvTranspose,
    ),
    _layer(
        "relu",
        "ReLU",
        "activation",
        "Replaces negative values with 0 and keeps the rest.",
        layer_options.ReLU,
    ),
    _layer(
        "leaky_relu",
        "LeakyReLU",
        "activation",
        "Multiplies negative values by a small slope, so they still get a gradient.",
        layer_options.LeakyReLU,
    ),
    _layer(
        "elu",
        "ELU",
        "activation",
        "Keeps positive values, and bends negative values smoothly towards -1.",
    ),
    _layer(
        "gelu",
        "GELU",
        "activation",
        "A smooth version of ReLU, and the usual activation in transformers.",
    ),
    _layer(
        "silu",
        "SiLU",
        "activation",
        "Multiplies each value by its own sigmoid. It is also called Swish.",
    ),
    _layer("tanh", "Tanh", "activation", "Squeezes each value into the range from -1 to 1."),
    _layer("sigmoid", "Sigmoid", "activation", "Squeezes each value into the range from 0 to 1."),
    _layer(
        "softmax",
        "Softmax",
        "activation",
        "Turns scores into probabilities that sum to 1. Do not end a classifier with it, because "
        "the loss applies its own.",
        layer_options.Along,
    ),
    _layer(
        "batch_norm",
        "BatchNorm",
        "norm",
        "Normalises each channel by its mean and variance over the batch.",
        layer_options.BatchNorm,
    ),
    _layer(
        "group_norm",
        "GroupNorm",
        "norm",
        "Normalises groups of channels within each sample, so it works at any batch size.",
        layer_options.GroupNorm,
    ),
    _layer(
        "layer_norm",
        "LayerNorm",
        "norm",
        "Normalises the values of each sample, or of each token of a sequence.",
        layer_options.LayerNorm,
    ),
    _layer(
        "rms_norm",
        "RMSNorm",
        "norm",
        "Divides each token by the root of its mean square. Unlike LayerNorm, it keeps the mean.",
    ),
    _layer(
        "instance_norm",
        "InstanceNorm",
        "norm",
        "Normalises each channel of each sample on its own.",
    ),
    _layer(
        "dropout",
        "Dropout",
        "norm",
        "Sets random values to 0 during training, which reduces overfitting.",
        layer_options.Dropout,
    ),
    _layer(
        "max_pool",
        "MaxPool",
        "pool",
        "Shrinks an image or a signal by keeping the largest value of each window.",
        layer_options.Pool,
    ),
    _layer(
        "avg_pool",
        "AvgPool",
        "pool",
        "Shrinks an image or a signal by averaging each window.",
        layer_options.Pool,
    ),
    _layer(
        "adaptive_avg_pool",
        "AdaptiveAvgPool",
        "pool",
        "Averages an image or a signal down to a fixed size, whatever its own size.",
        layer_options.AdaptivePool,
    ),
    _layer(
        "global_avg_pool",
        "GlobalAvgPool",
        "pool",
        "Reduces each channel to one value, its average.",
    ),
    _layer(
        "global_max_pool",
        "GlobalMaxPool",
        "pool",
        "Reduces each channel to one value, its largest.",
    ),
    _layer(
        "upsample",
        "Upsample",
        "pool",
        "Enlarges an image or a signal by repeating or interpolating its values.",
        layer_options.Upsample,
    ),
    _layer(
        "pixel_shuffle",
        "PixelShuffle",
        "pool",
        "Enlarges an image by moving values from its channels into new pixels.",
        layer_options.PixelShuffle,
    ),
    _layer(
        "embedding",
        "Embedding",
        "sequence",
        "Looks up a learned vector for each id, such as a word's number.",
        layer_options.Embedding,
    ),
    _layer(
        "token_embedding",
        "Token embedding",
        "sequence",
        "Looks up a learned vector for each token of a text. The tokenizer decides their number.",
        layer_options.TokenEmbedding,
        module="language",
    ),
    _layer(
        "tokens",
        "Tokens",
        "sequence",
        "Turns an image into a sequence, with one token for each pixel.",
    ),
    _layer(
        "positions",
        "Positions",
        "sequence",
        "Lets later layers tell the order of a sequence, by learned or by rotary positions.",
        layer_options.Positions,
    ),
    _layer(
        "gru",
        "GRU",
        "sequence",
        "A recurrent layer. It reads a sequence in order, and carries a gated state.",
        layer_options.Recurrent,
    ),
    _layer(
        "lstm",
        "LSTM",
        "sequence",
        "A recurrent layer. It reads a sequence in order, and carries a state and a memory cell.",
        layer_options.Recurrent,
    ),
    _layer(
        "attention",
        "Attention",
        "sequence",
        "Lets each token gather from all tokens of the second input. With one input, it is "
        "self-attention.",
        layer_options.Attention,
        max_inputs=2,
    ),
    _layer(
        "transformer",
        "Transformer block",
        "sequence",
        "Applies self-attention and then an MLP, each after a LayerNorm and with a skip "
        "connection. A second input is a mask, which hides the tokens where it is 0.",
        layer_options.Transformer,
        max_inputs=2,
    ),
    _layer(
        "causal_attention",
        "Causal attention",
        "sequence",
        "Lets each token gather from itself and from earlier tokens, and never from later ones.",
        layer_options.CausalAttention,
        module="language",
    ),
    _layer(
        "feed_forward",
        "Feed-forward MLP",
        "sequence",
        "Passes each token on its own through a wider hidden layer, which may have a gate.",
        layer_options.FeedForward,
        module="language",
    ),
    _layer(
        "token_head",
        "Token head",
        "sequence",
        "Gives each position a score for every token that could come next.",
        layer_options.TokenHead,
        module="language",
    ),
    _layer(
        "padding_mask",
        "Padding mask",
        "sequence",
        "Turns a text's ids into 1 for each token and 0 for padding. It is the second input of a "
        "Transformer block or a Masked pool.",
        layer_options.PaddingMask,
        module="padding",
    ),
    _layer(
        "masked_pool",
        "Masked pool",
        "sequence",
        "Reduces a sequence to one vector. A second input is a mask, which leaves out the tokens "
        "where it is 0.",
        layer_options.MaskedPool,
        max_inputs=2,
        module="padding",
    ),
    _layer(
        "add",
        "Add",
        "merge",
        "Sums its inputs value by value, as a skip connection does.",
        min_inputs=2,
        max_inputs=_MANY,
        keeps_shape=True,
    ),
    _layer(
        "multiply",
        "Multiply",
        "merge",
        "Multiplies its inputs value by value, as a gate does.",
        min_inputs=2,
        max_inputs=_MANY,
        keeps_shape=True,
    ),
    _layer(
        "concat",
        "Concat",
        "merge",
        "Joins its inputs along one dimension, such as the channels.",
        layer_options.Along,
        min_inputs=2,
        max_inputs=_MANY,
    ),
    _layer(
        "einsum",
        "Einsum",
        "merge",
        "Multiplies and sums its inputs as a torch.einsum equation says.",
        layer_options.Einsum,
        max_inputs=_MANY,
        needs_flop_counter=True,
    ),
    _layer("flatten", "Flatten", "shape", "Puts all values of a sample into one row."),
    _layer(
        "reshape",
        "Reshape",
        "shape",
        "Gives each sample another shape, and keeps its values in order.",
        layer_options.Reshape,
    ),
    _layer(
        "permute",
        "Permute",
        "shape",
        "Changes the order of a sample's dimensions.",
        layer_options.Permute,
    ),
    _layer(
        "mean",
        "Mean",
        "shape",
        "Averages over one dimension, and removes that dimension.",
        layer_options.Along,
    ),
    _layer(
        "unfold",
        "Unfold",
        "shape",
        "Copies each patch of an image into a column of a matrix.",
        layer_options.Unfold,
    ),
    _layer(
        "roll",
        "Roll",
        "shape",
        "Shifts values along one dimension. Those that leave at one end return at the other.",
        layer_options.Roll,
    ),
    _layer(
        "windows",
        "Sliding windows",
        "shape",
        "Views the last dimension as overlapping windows, by as_strided, without copying it.",
        layer_options.Windows,
    ),
    _layer("identity", "Identity", "shape", "Passes its input on unchanged."),
    _layer(
        "block",
        "Block",
        "special",
        "Holds a graph of its own inside one node, which can be repeated.",
        layer_options.Block,
    ),
    _layer(
        "input",
        "Input",
        "special",
        "Takes some of a sample's channels or features, to serve as a further input.",
        layer_options.Input,
        min_inputs=0,
        max_inputs=0,
    ),
    _layer(
        "output",
        "Output",
        "special",
        "Marks one of several outputs of the model. Predictions come from the first.",
    ),
    _layer(
        "gradient_reversal",
        "Gradient reversal",
        "special",
        "Passes its input on unchanged, and flips the sign of the gradient on the way back.",
        layer_options.GradientReversal,
    ),
    _layer(
        "straight_through",
        "Straight-through",
        "special",
        "Rounds each value or takes its sign, and lets the gradient pass unchanged.",
        layer_options.StraightThrough,
    ),
    _layer(
        "module",
        "Your own module",
        "special",
        "Runs an nn.Module from a Python file of your own.",
        layer_options.Module,
        max_inputs=_MANY,
        needs_flop_counter=True,
    ),
)
