"""The focal loss of a softmax. An exported script gets a copy, so it uses nothing but torch."""

import torch
from torch import Tensor


def focal_cross_entropy(
    logits: Tensor,
    targets: Tensor,
    gamma: float,
    weight: Tensor | None = None,
    label_smoothing: float = 0.0,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """`F.cross_entropy`, with each class's -log(p) multiplied by (1 - p) ** gamma.

    The loss of a mixed or smoothed label is the same mixture of its classes' losses.
    """
    log_probabilities = logits.float().log_softmax(dim=1).movedim(1, -1)
    # The floor keeps the gradient finite where p rounds to 1 and gamma is below 1.
    doubt = (-log_probabilities.expm1()).clamp(min=1e-12)
    costs = -log_probabilities * doubt**gamma
    if weight is not None:
        costs = costs * weight
    if targets.is_floating_point():
        losses = (costs * targets.movedim(1, -1)).sum(dim=-1)
        counted = torch.ones_like(losses)
    else:
        counted = targets != ignore_index
        labels = targets * counted
        losses = costs.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    if label_smoothing:
        losses = losses.lerp(costs.mean(dim=-1), label_smoothing)
    total = (losses * counted).sum()
    if reduction == "sum":
        return total
    if weight is not None and not targets.is_floating_point():
        counted = counted * weight[labels]
    return total / counted.sum()
