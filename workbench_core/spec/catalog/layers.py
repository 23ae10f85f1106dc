"""The layers that a model graph is drawn from."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.catalog import layer_options as o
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
MANY = 64
_MODULES = {
    "weights": "spatial",
    "pool": "spatial",
    "activation": "pointwise",
    "norm": "pointwise",
    "sequence": "sequence",
}


@dataclass(frozen=True, kw_only=True)
class LayerEntry(Entry):
    family: Family
    does: str
    inputs: tuple[int, int] = (1, 1)
    """The fewest and the most that it takes."""

    @property
    def min_inputs(self) -> int:
        return self.inputs[0]

    @property
    def max_inputs(self) -> int:
        return self.inputs[1]


def _layer(
    name: str,
    title: str,
    family: Family,
    does: str,
    options: type[Options] = Options,
    inputs: tuple[int, int] = (1, 1),
) -> LayerEntry:
    home = f"workbench_core.backend.models.layers.{_MODULES.get(family, 'wiring')}"
    return LayerEntry(
        name, title, f"{home}:{name}", options, family=family, does=does, inputs=inputs
    )


_MERGES = (2, MANY)

LAYERS = Registry(
    "layer",
    _layer("linear", "Linear", "weights", "Fully connected, on the last dimension.", o.Linear),
    _layer("conv1d", "Conv1d", "weights", "Convolves channels × length.", o.Conv),
    _layer("conv2d", "Conv2d", "weights", "Convolves an image.", o.Conv),
    _layer(
        "conv_transpose2d", "ConvTranspose2d", "weights", "Learned upsampling.", o.ConvTranspose
    ),
    _layer("relu", "ReLU", "activation", "Zero below zero.", o.ReLU),
    _layer("leaky_relu", "LeakyReLU", "activation", "A small slope below zero.", o.LeakyReLU),
    _layer("elu", "ELU", "activation", "Levels off at -1."),
    _layer("gelu", "GELU", "activation", "A smooth ReLU, usual in transformers."),
    _layer("silu", "SiLU", "activation", "x times its sigmoid; also called Swish."),
    _layer("tanh", "Tanh", "activation", "Squeezes into -1 to 1."),
    _layer("sigmoid", "Sigmoid", "activation", "Squeezes into 0 to 1."),
    _layer(
        "softmax",
        "Softmax",
        "activation",
        "Shares that add up to 1. The loss has its own.",
        o.Along,
    ),
    _layer(
        "batch_norm", "BatchNorm", "norm", "Normalises each channel over the batch.", o.BatchNorm
    ),
    _layer(
        "group_norm",
        "GroupNorm",
        "norm",
        "Normalises sets of channels in each sample.",
        o.GroupNorm,
    ),
    _layer("layer_norm", "LayerNorm", "norm", "Normalises each sample or token.", o.LayerNorm),
    _layer("instance_norm", "InstanceNorm", "norm", "Normalises each channel of each sample."),
    _layer("dropout", "Dropout", "norm", "Zeroes values at random while training.", o.Dropout),
    _layer("max_pool", "MaxPool", "pool", "The largest value of each window.", o.Pool),
    _layer("avg_pool", "AvgPool", "pool", "The mean of each window.", o.Pool),
    _layer(
        "adaptive_avg_pool", "AdaptiveAvgPool", "pool", "Means, to a fixed size.", o.AdaptivePool
    ),
    _layer("global_avg_pool", "GlobalAvgPool", "pool", "The mean of each channel."),
    _layer("global_max_pool", "GlobalMaxPool", "pool", "The largest value of each channel."),
    _layer("upsample", "Upsample", "pool", "Enlarges without weights.", o.Upsample),
    _layer("pixel_shuffle", "PixelShuffle", "pool", "Trades channels for pixels.", o.PixelShuffle),
    _layer("embedding", "Embedding", "sequence", "A learned vector for each id.", o.Embedding),
    _layer(
        "tokens", "Tokens", "sequence", "Turns an image into a sequence, a token for each pixel."
    ),
    _layer("positions", "Positions", "sequence", "Adds a learned vector for each position."),
    _layer("gru", "GRU", "sequence", "Reads length × features in order.", o.Recurrent),
    _layer("lstm", "LSTM", "sequence", "Reads length × features in order.", o.Recurrent),
    _layer(
        "attention",
        "Attention",
        "sequence",
        "Attends to its second input, or else to itself.",
        o.Attention,
        (1, 2),
    ),
    _layer(
        "transformer",
        "Transformer block",
        "sequence",
        "Attention and an MLP, norms first.",
        o.Transformer,
    ),
    _layer("add", "Add", "merge", "Sums its inputs, as a skip connection does.", inputs=_MERGES),
    _layer(
        "multiply", "Multiply", "merge", "Multiplies its inputs, as a gate does.", inputs=_MERGES
    ),
    _layer("concat", "Concat", "merge", "Joins its inputs along a dimension.", o.Along, _MERGES),
    _layer("einsum", "Einsum", "merge", "Any sum of products.", o.Einsum, (1, MANY)),
    _layer("flatten", "Flatten", "shape", "Makes each sample one row."),
    _layer("reshape", "Reshape", "shape", "The same values in another shape.", o.Reshape),
    _layer("permute", "Permute", "shape", "Reorders the dimensions.", o.Permute),
    _layer("mean", "Mean", "shape", "Averages a dimension away.", o.Along),
    _layer("unfold", "Unfold", "shape", "Copies each patch of an image into a column.", o.Unfold),
    _layer("roll", "Roll", "shape", "Shifts values round a dimension.", o.Roll),
    _layer("windows", "Sliding windows", "shape", "Overlapping views by as_strided.", o.Windows),
    _layer("identity", "Identity", "shape", "Passes its input on."),
    _layer("block", "Block", "special", "A graph inside a node, which can be repeated.", o.Block),
    _layer(
        "input",
        "Input",
        "special",
        "A further input: some of a sample's channels.",
        o.Input,
        (0, 0),
    ),
    _layer("output", "Output", "special", "Marks one of several outputs. The first predicts."),
    _layer(
        "gradient_reversal",
        "Gradient reversal",
        "special",
        "Turns the gradient round.",
        o.GradientReversal,
    ),
    _layer(
        "straight_through",
        "Straight-through",
        "special",
        "A step function that passes gradients.",
        o.StraightThrough,
    ),
    _layer(
        "module",
        "Your own module",
        "special",
        "An nn.Module from a Python file.",
        o.Module,
        (1, MANY),
    ),
)
