"""A GAN's two losses, each as a mean. They use torch alone, since exported scripts copy them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Net = Callable[[Tensor], Tensor]


def dcgan_discriminator_loss(discriminator: Net, real: Tensor, fake: Tensor) -> Tensor:
    softplus = nn.functional.softplus
    return (
        softplus(-discriminator(real).float()).mean() + softplus(discriminator(fake).float()).mean()
    )


def dcgan_generator_loss(discriminator: Net, fake: Tensor) -> Tensor:
    return nn.functional.softplus(-discriminator(fake).float()).mean()


def wgan_gp_discriminator_loss(critic: Net, real: Tensor, fake: Tensor, penalty: float) -> Tensor:
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = torch.lerp(real, fake.to(real.dtype), share).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between.clone()).sum(), between, create_graph=True)
    steepness = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
    return critic(fake).float().mean() - critic(real).float().mean() + penalty * steepness


def wgan_gp_generator_loss(critic: Net, fake: Tensor) -> Tensor:
    return -critic(fake).float().mean()
