"""The options of the tricks that come from the CIFAR-10 speed records."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Auto, Options, option


def _factor(what: str, label: str) -> Any:
    return option(
        4.0, f"The multiple of the usual rate for {what}.", label=label, low=1e-6, high=1e6
    )


class Whitening(Options):
    """How far faint patterns are amplified, and whether the layer's bias trains."""

    epsilon: float = option(
        5e-4,
        "It is added to each pattern's variance. A higher value amplifies faint patterns, and so "
        "noise, less.",
        low=1e-8,
        high=1000,
    )
    train_bias: bool = option(
        True,
        "Train the layer's bias, which starts at 0. Without this, the backward pass ends one layer "
        "sooner, and so is faster.",
        label="Train the bias",
    )


class Winograd(Options):
    """Which convolutions are wide enough, and which feature maps small enough, to gain."""

    fewest_channels: int = option(
        48,
        "A convolution is left alone if the mean of its input and output channels is lower.",
        low=1,
        high=10**6,
    )
    largest_map: int = option(
        16,
        "A feature map with a longer side goes through the plain convolution.",
        label="Largest map (pixels)",
        low=1,
        high=128,
    )


class BiasRate(Options):
    """The multiples of the learning rate for biases and norms."""

    biases: float = _factor("the biases of all layers but norms", "Biases")
    norm_biases: float = _factor("the biases of norms", "Norms' biases")
    norm_scales: float = _factor("the scales of norms", "Norms' scales")
    keep_decay: bool = option(
        True,
        "Divide their weight decay by the same factor, so that a step shrinks them no more than "
        "before. Without this, the decay grows with the rate.",
        label="Keep the decay",
        advanced=True,
    )


class Lookahead(Options):
    """How often, and how far, the weights are pulled back."""

    every: int = option(
        5, "The number of steps between two updates.", label="Every (steps)", low=1, high=10**9
    )
    decay: float = option(
        0.5,
        "How much of the way since the last update is taken back. The Lookahead paper's alpha is 1 "
        "minus this.",
        low=0.001,
        high=0.999,
    )
    growing: bool = option(
        False,
        "Let the decay grow from 0 with the cube of the run's progress, so that only late steps "
        "are held back. airbench does this, with a decay of 0.77.",
        label="Growing decay",
    )
    buffers: bool = option(
        True,
        "Pull BatchNorm's running statistics back too, so that they go on matching the weights.",
        label="Include BatchNorm's statistics",
        advanced=True,
    )
    last_update: bool = option(
        True,
        "Also update after the run's last step, so that it ends on the slow weights. A run that "
        "stops early keeps the weights that it validated.",
        label="Update at the end",
        advanced=True,
    )


class Tta(Options):
    """Which views of an image are averaged, and in which validations."""

    views: Literal["mirror", "mirror_shift"] = option(
        "mirror",
        "'mirror' takes the image and its mirror image, which is 2 passes. 'mirror_shift' adds "
        "both of them shifted up and left, and down and right, which makes 6.",
    )
    shift: int = option(
        1,
        "How far the shifted views are moved.",
        label="Shift (pixels)",
        low=1,
        high=1024,
        when=("views", "mirror_shift"),
    )
    validations: Auto | Literal["last", "every"] = option(
        "auto",
        "Which validations use the views. 'auto' is 'last', or 'every' if another trick compares "
        "validations. The test score, evaluate and predict always use them.",
    )
