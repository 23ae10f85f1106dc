"""The options of the tricks that change how a model's layers compute."""

from workbench_core.spec.catalog.options import Options, option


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
