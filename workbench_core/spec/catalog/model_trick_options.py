"""The options of the tricks that change how a model's layers compute."""

from workbench_core.spec.catalog.options import Auto, Options, option
from workbench_core.spec.catalog.trick_options import LAYERS_HELP


class StochasticDepth(Options):
    """How often residual branches are skipped."""

    rate: float = option(
        0.1, "The share of the samples that skip the last residual branch.", low=0, high=0.9
    )
    by_depth: bool = option(
        True,
        "Let the rate grow in equal steps from the first branch to the last. Otherwise every "
        "branch has the full rate.",
        label="Grow with depth",
        advanced=True,
    )


class BlurPool(Options):
    """Which layers blur before they subsample."""

    max_pools: bool = option(
        True, "Have each max pool take its maxima at every position, then blur and subsample them."
    )
    convolutions: bool = option(
        True, "Blur the input of each strided convolution, except the model's first convolution."
    )


class Lora(Options):
    """The size of the adapters, and which layers get one."""

    rank: int = option(
        8, "The inner size of each adapter's two matrices. More can learn more.", low=1, high=4096
    )
    alpha: int = option(
        16, "Each adapter's output is multiplied by alpha / rank.", low=1, high=100_000
    )
    dropout: float = option(
        0.0, "The share of each adapter's inputs that is dropped in training.", low=0, high=0.9
    )
    layers: tuple[str, ...] | Auto = option(
        "auto",
        "The layers that get an adapter. 'auto' takes every linear layer and convolution that "
        f"does not train in full. {LAYERS_HELP}",
        editor="layers",
    )
    trained: tuple[str, ...] | Auto = option(
        "auto",
        "The layers that train in full. 'auto' takes those that got no pretrained weights, and "
        "the head unless it is tied or was pretrained to score a vocabulary.",
        label="Trained in full",
        editor="layers",
        advanced=True,
    )
