"""The options of the tricks that change which samples a model sees, and at what size."""

from workbench_core.spec.catalog.options import Auto, Options, option


class ProgressiveResizing(Options):
    """How the training images grow."""

    start: float = option(
        0.5,
        "The sides of the first stage's images, as a share of those of data.image_size.",
        label="First size (share)",
        low=0.1,
        high=0.95,
    )
    stages: int = option(
        3, "How many sizes there are, the full one included. They are evenly spaced.", low=2, high=8
    )
    until: float = option(
        0.6,
        "The share of the run after which images have their full size. The smaller sizes divide "
        "it equally.",
        label="Full size after (share)",
        low=0.05,
        high=0.95,
    )
    multiple: int | Auto = option(
        "auto",
        "The smaller sides are rounded to multiples of this. 'auto' is the first of 4, 8, 16 and "
        "32 whose sizes the model takes.",
        label="Round sides to",
        low=1,
        high=256,
        advanced=True,
    )


class ValidationSize(Options):
    """The size of the images that the model is scored and used on."""

    size: int | tuple[int, int] | Auto = option(
        "auto",
        "The side of a square, or a height and a width, in pixels. 'auto' is 1.25 times "
        "data.image_size, rounded up to multiples of 4.",
        low=1,
        high=4096,
        pair=("height", "width"),
    )


class BalancedSampling(Options):
    """How far the classes are evened out."""

    power: float = option(
        0.0,
        "A class is drawn in proportion to its number of samples, raised to this power. 0 draws "
        "all classes equally often, 0.5 goes by the square root, and 1 would be the usual order.",
        low=0,
        high=0.99,
    )


class HardExamples(Options):
    """Which samples count as easy, and how seldom those are drawn."""

    easy_share: float = option(
        0.6,
        "The share of the training samples, those with the lowest loss, that count as easy.",
        low=0.05,
        high=0.95,
    )
    easy_rate: float = option(
        0.25,
        "How often an easy sample is drawn, as a share of how often a hard one is.",
        low=0.01,
        high=0.95,
    )
