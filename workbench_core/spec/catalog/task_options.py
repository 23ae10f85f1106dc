"""The options of the tasks that have any. `[task_options]` is checked against these."""

from typing import Literal

from workbench_core.spec.catalog.options import Auto, Options, option


class Distance(Options):
    """The options of regression and of autoencoders."""

    loss: Literal["mse", "l1", "huber"] = option(
        "mse", "The loss: squared error, absolute error, or Huber's blend of the two."
    )


class Gan(Options):
    """The options of a GAN."""

    loss: Literal["dcgan", "wgan_gp"] = option(
        "dcgan", "The loss: DCGAN's non-saturating one, or Wasserstein with a gradient penalty."
    )
    noise: int = option(
        64, "How many random numbers the generator turns into one image.", low=1, high=65_536
    )
    penalty: float = option(
        10.0,
        "The weight of the gradient penalty in the discriminator's loss.",
        low=0,
        high=10**6,
        when=("loss", "wgan_gp"),
    )
    critic_steps: int = option(
        1,
        "How many times the discriminator is updated for each update of the generator.",
        low=1,
        high=100,
    )


class Sampling(Options):
    """How a language model writes its samples. Training does not depend on these."""

    prompt: str = option(
        "", "The text that the samples continue. If it is empty, they start on a new line."
    )
    length: int = option(
        100,
        "How many tokens a sample adds to the prompt, unless the model ends the text sooner.",
        low=1,
        high=100_000,
    )
    temperature: float = option(
        0.8,
        "How freely tokens are drawn. 0 always takes the likeliest, and 1 follows the model's "
        "own probabilities.",
        low=0,
        high=100,
    )
    top_k: int = option(
        40,
        "Each token is drawn from this many of the likeliest. 0 allows all of them.",
        label="Top k",
        low=0,
        high=10**7,
    )


class LanguageModel(Sampling):
    """The options of a language model."""

    spot_checks: int | Auto = option(
        "auto",
        "How many times in the run a part of the validation text is scored and a sample is "
        "written. 'auto' is up to 8, and fewer in a short run. The result stays the same.",
        low=0,
        high=1000,
        advanced=True,
    )
    allow_later_tokens: bool = option(
        False,
        "Train even a model that sees the tokens that it should predict. Its loss means nothing.",
        advanced=True,
    )
