"""A trick, a loss and a metric of your own. Copy this file, and list it under `plugins`.

Each class becomes a toggle. Its fields become the options, and its docstring becomes the card.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class GradientCentralisation:
    """Shifts the gradient of each filter or neuron so that its mean is 0.

    Helps: Convolutional networks, where it can smooth training.
    Hurts: Layers with very few inputs, which lose much of their gradient.
    Trap: It is for weights only; centring a bias would erase its gradient.
    """

    strength: float = 1.0
    """The share of the mean that is subtracted."""

    def before_update(self, model: nn.Module, step: int) -> dict[str, int]:
        gradients = [p.grad for p in model.parameters() if p.grad is not None and p.ndim > 1]
        for gradient in gradients:
            mean = gradient.mean(dim=tuple(range(1, gradient.ndim)), keepdim=True)
            gradient -= self.strength * mean
        return {"tensors_centred": len(gradients)}


@dataclass
class FocalLoss:
    """Cross-entropy that gives less weight to the samples that the model already gets right."""

    gamma: float = 2.0
    """How much less the easy samples count; 0 is plain cross-entropy."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        cross_entropy = functional.cross_entropy(outputs, targets, reduction="none")
        return (1 - torch.exp(-cross_entropy)) ** self.gamma * cross_entropy


@dataclass
class TopAccuracy:
    """The share of samples whose label is among the model's first few guesses."""

    guesses: int = 3
    """How many guesses count."""

    def metric(self, outputs: Tensor, targets: Tensor) -> Tensor:
        best = outputs.topk(min(self.guesses, outputs.shape[1])).indices
        return (best == targets[:, None]).any(dim=1)
