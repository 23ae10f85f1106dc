"""Works out the filters that whiten a convolution's patches. Exported scripts copy this code."""

from collections.abc import Iterable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from workbench_core.backend.probes.eager_pass import evaluating

Convolution = nn.Conv1d | nn.Conv2d | nn.Conv3d

ENOUGH_PATCHES = 250_000
FEWEST_WHITENING_SAMPLES = 64


class LayerReached(Exception):
    """Ends a forward pass early. Its arguments are a layer and that layer's positional inputs."""


def first_call(
    model: nn.Module, layers: Iterable[nn.Module], inputs: Tensor
) -> tuple[nn.Module, tuple[Tensor, ...]] | None:
    """The first of those layers that the model calls, and its inputs. Nothing after it is run."""

    def stop(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        raise LayerReached(layer, arguments)

    with evaluating([model]), torch.no_grad(), ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(stop))
        try:
            model(inputs)
        except LayerReached as reached:
            return reached.args
    return None


def patch_covariance(model: nn.Module, layer: Convolution, batches: Iterable[Tensor]) -> Tensor:
    """The mean product of each two values in the patches that a convolution sees."""
    size = layer.weight[0].numel()
    # Each of these filters picks one value out of a patch.
    pickers = torch.eye(size).view(size, *layer.weight.shape[1:]).to(layer.weight)
    products = torch.zeros(size, size, dtype=torch.float64)
    patch_count = 0
    sample_count = 0
    for inputs in batches:
        call = first_call(model, [layer], inputs)
        if call is None:
            continue
        _, (seen, *_) = call
        patches = layer._conv_forward(seen, pickers, None).movedim(1, -1).reshape(-1, size)
        products += (patches.T @ patches).cpu()
        patch_count += len(patches)
        sample_count += len(inputs)
        if patch_count >= ENOUGH_PATCHES and sample_count >= FEWEST_WHITENING_SAMPLES:
            break
    return products / max(patch_count, 1)


def whitening_filters(covariance: Tensor, width: int, epsilon: float) -> Tensor:
    """`width` flat filters: the patches' principal patterns at unit variance, and their negatives.

    A narrow layer gets the strongest patterns. A wide one also gets rotations of the whole set.
    """
    variances, patterns = torch.linalg.eigh(covariance)
    variances, patterns = variances.flip(0).clamp(min=0), patterns.T.flip(0)
    # A pattern's sign is arbitrary, and could otherwise differ from one machine to the next.
    patterns *= patterns.gather(1, patterns.abs().argmax(dim=1, keepdim=True)).sign()
    sets = [patterns / (variances[:, None] + epsilon).sqrt()]
    generator = torch.Generator().manual_seed(0)
    while 2 * len(sets) * len(patterns) < width:
        noise = torch.randn(patterns.shape, generator=generator, dtype=patterns.dtype)
        sets.append(torch.linalg.qr(noise).Q @ sets[0])
    half = torch.cat(sets)[: (width + 1) // 2]
    return torch.cat([half, -half])[:width]


@torch.no_grad()
def whiten(layer: Convolution, covariance: Tensor, epsilon: float) -> None:
    """Give a convolution its whitening filters, and a bias of 0."""
    filters = whitening_filters(covariance, layer.out_channels, epsilon)
    layer.weight.copy_(filters.reshape(layer.weight.shape).to(layer.weight.dtype))
    if layer.bias is not None:
        layer.bias.zero_()
