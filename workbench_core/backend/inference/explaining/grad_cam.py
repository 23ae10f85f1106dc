"""Grad-CAM (Selvaraju et al., 2017): a layer's maps, weighted by their mean gradients."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from workbench_core.backend.inference.explaining.spatial_layers import Layout, kept_outputs
from workbench_core.backend.inference.trained import as_list

Score = Callable[[Tensor], Tensor]
"""Takes a batch of a model's outputs, and gives the number to explain for each sample."""


def grad_cam(model: nn.Module, image: Tensor, layer: str, layout: Layout, score: Score) -> Tensor:
    """The map on the layer's own grid, for a batch of one image. No weight gets a gradient."""
    with torch.enable_grad(), kept_outputs({layer: model.get_submodule(layer)}) as outputs:
        value = score(as_list(model(image.clone()))[0].float()).sum()
    (gradient,) = torch.autograd.grad(value, outputs[layer])
    weights = layout.as_maps(gradient).mean(dim=(1, 2), keepdim=True)
    return (weights * layout.as_maps(outputs[layer].detach())).sum(dim=0).relu().float()
