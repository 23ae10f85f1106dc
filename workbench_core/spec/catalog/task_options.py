"""The options of the tasks that have any. `[task_options]` is checked against these."""

from typing import Literal

from workbench_core.spec.catalog.options import Options, option


class Distance(Options):
    loss: Literal["mse", "l1", "huber"] = option(
        "mse", "Squared error, absolute error, or Huber's blend of the two."
    )


class Gan(Options):
    loss: Literal["dcgan", "wgan_gp"] = option(
        "dcgan", "The non-saturating loss of DCGAN, or Wasserstein's with a gradient penalty."
    )
    noise: int = option(64, "Random numbers that the generator starts from.", low=1, high=65_536)
    penalty: float = option(
        10.0, "Weight of the gradient penalty.", low=0, high=10**6, when=("loss", "wgan_gp")
    )
    critic_steps: int = option(
        1, "Updates of the discriminator for each of the generator.", low=1, high=100
    )
