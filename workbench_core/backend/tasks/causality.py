"""Finds out whether a language model's outputs depend on the tokens that come after them.

Such a model reads the answer from its input. Its loss falls towards 0, on validation text too, and
nothing else shows that it has learnt nothing.
"""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from workbench_core.backend.data.seeding import restoring_generators

_MOST_TOKENS = 16
_ROUNDING = 1e-4
"""A change of the logits up to this fraction of the largest may be mere rounding."""
_SPREAD_IN_PLACE_OF_ZERO = 0.1


def sees_later_tokens(model: nn.Module, vocabulary_size: int, context: int, training: bool) -> bool:
    """Changes the ends of some made-up texts, and looks whether the outputs before them change.

    The model must be on the CPU. It is left in the mode that `training` names.
    """
    generator = torch.Generator().manual_seed(0)
    length = min(context, _MOST_TOKENS)
    cuts = torch.tensor([1, 2, 3, length // 2, length - 1])
    is_kept = torch.arange(length) < cuts[:, None]
    ids = torch.randint(vocabulary_size, is_kept.shape, generator=generator)
    changed_ids = ids.where(is_kept, (ids + 1) % vocabulary_size)
    for module in model.modules():
        module.training = training
    weights = _without_zero_weights(model, generator)

    def kept_logits(inputs: Tensor) -> Tensor:
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        # Both passes start from the same random state, so dropout drops the same values in both.
        with restoring_generators(), torch.no_grad():
            logits = functional_call(model, weights | buffers, (inputs,))
        return logits[is_kept].float().nan_to_num(0, 0, 0)

    logits = kept_logits(ids)
    change = (kept_logits(changed_ids) - logits).abs().max()
    return bool(change > _ROUNDING * logits.abs().max())


def _without_zero_weights(model: nn.Module, generator: torch.Generator) -> dict[str, Tensor]:
    """Random stand-ins for the weights that start at zero, which would hide what lies before."""
    return {
        name: _SPREAD_IN_PLACE_OF_ZERO * torch.randn(weight.shape, generator=generator).to(weight)
        for name, weight in model.named_parameters()
        if not weight.any()
    }
