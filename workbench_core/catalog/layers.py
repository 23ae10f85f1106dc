"""The layers that a model graph is drawn from. Input sizes are inferred, never declared."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.catalog.options import Options, option
from workbench_core.catalog.registry import Entry, Registry


@dataclass(frozen=True, kw_only=True)
class LayerEntry(Entry):
    family: Literal["weights", "norm", "activation", "pool", "shape"]
    merges: bool = False
    """Takes two or more inputs; every other layer takes exactly one."""


class Linear(Options):
    out_features: int | Literal["classes"] = option(
        "classes", "Width of the output; 'classes' follows the data.", low=1, high=1_000_000
    )
    bias: bool = option(True, "Add a learned offset.")


class Conv2d(Options):
    out_channels: int = option(16, "Number of feature maps.", low=1, high=65_536)
    kernel_size: int = option(3, "Side of the square kernel.", low=1, high=63)
    stride: int = option(1, "Distance between kernel positions.", low=1, high=63)
    padding: int | Literal["same"] = option(
        "same", "Zeros added on each side; 'same' is half the kernel.", low=0, high=63
    )
    bias: bool = option(True, "Add a learned offset; redundant before BatchNorm.")


class BatchNorm(Options):
    momentum: float = option(0.1, "Weight of each batch in the running statistics.", low=0, high=1)


class ReLU(Options):
    inplace: bool = option(False, "Overwrite the input instead of allocating an output.")


class Pool(Options):
    kernel_size: int = option(2, "Side of the square window, and its stride.", low=1, high=63)


class Dropout(Options):
    p: float = option(0.5, "Share of values zeroed while training.", low=0, high=1)


_IN = "workbench_core.graph.layers:"

LAYERS = Registry(
    "layer",
    LayerEntry("linear", "Linear", _IN + "linear", Linear, family="weights"),
    LayerEntry("conv2d", "Conv2d", _IN + "conv2d", Conv2d, family="weights"),
    LayerEntry("batch_norm", "BatchNorm", _IN + "batch_norm", BatchNorm, family="norm"),
    LayerEntry("relu", "ReLU", _IN + "relu", ReLU, family="activation"),
    LayerEntry("gelu", "GELU", _IN + "gelu", family="activation"),
    LayerEntry("tanh", "Tanh", _IN + "tanh", family="activation"),
    LayerEntry("max_pool", "MaxPool", _IN + "max_pool", Pool, family="pool"),
    LayerEntry("avg_pool", "AvgPool", _IN + "avg_pool", Pool, family="pool"),
    LayerEntry("global_avg_pool", "GlobalAvgPool", _IN + "global_avg_pool", family="pool"),
    LayerEntry("dropout", "Dropout", _IN + "dropout", Dropout, family="norm"),
    LayerEntry("flatten", "Flatten", _IN + "flatten", family="shape"),
    LayerEntry("add", "Add", _IN + "add", family="shape", merges=True),
    LayerEntry("concat", "Concat", _IN + "concat", family="shape", merges=True),
)
