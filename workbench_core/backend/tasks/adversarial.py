"""The mean losses of a GAN's two models. Exported scripts get a copy, so they use only torch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Net = Callable[[Tensor], Tensor]


def dcgan_discriminator_loss(discriminator: Net, real: Tensor, fake: Tensor) -> Tensor:
    """Binary cross-entropy, with real images as class 1 and generated ones as class 0."""
    on_real = nn.functional.softplus(-discriminator(real).float()).mean()
    on_fake = nn.functional.softplus(discriminator(fake).float()).mean()
    return on_real + on_fake


def dcgan_generator_loss(discriminator: Net, fake: Tensor) -> Tensor:
    """The non-saturating loss, which falls as the discriminator takes fakes for real."""
    return nn.functional.softplus(-discriminator(fake).float()).mean()


def wgan_gp_discriminator_loss(critic: Net, real: Tensor, fake: Tensor, penalty: float) -> Tensor:
    """The Wasserstein loss, plus a penalty on gradients whose norm is not 1."""
    fraction = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = torch.lerp(real, fake.to(real.dtype), fraction).requires_grad_()
    (gradients,) = torch.autograd.grad(critic(between.clone()).sum(), between, create_graph=True)
    deviation = (gradients.flatten(1).norm(dim=1) - 1).square().mean()
    return critic(fake).float().mean() - critic(real).float().mean() + penalty * deviation


def wgan_gp_generator_loss(critic: Net, fake: Tensor) -> Tensor:
    """The Wasserstein loss, which falls as the critic scores fakes higher."""
    return -critic(fake).float().mean()
