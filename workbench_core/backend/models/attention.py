"""Reads what each attention layer of a model attends to."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def attention_weights(model: nn.Module, ids: Tensor) -> list[Tensor]:
    """The weights of each attention layer in the order they run, for ids of batch x length.

    Each is batch x heads x queries x keys, and each of its rows sums to 1. The list is empty for
    a model without attention. Pass the model from before `torch.compile`; it is left as it was.

    This sees every use of `scaled_dot_product_attention` and of `nn.MultiheadAttention`. A model
    that attends in another way can have a method `attention_weights(ids)` that gives this list.
    """
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            own_method = getattr(model, "attention_weights", None)
            if inspect.ismethod(own_method):
                return list(own_method(ids))
            with _AttentionRecorder() as recorder:
                model(ids)
            return recorder.weights
    finally:
        for module, was_training in modes.items():
            module.training = was_training


class _AttentionRecorder(TorchFunctionMode):
    """Works out the weights of each call of attention, which the fused kernels never return."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: list[Tensor] = []

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> object:
        kwargs = dict(kwargs or {})
        if func is functional.scaled_dot_product_attention:
            self.weights.append(_weights_of(*args, **kwargs))
        elif func is functional.multi_head_attention_forward:
            asking = kwargs | {"need_weights": True, "average_attn_weights": False}
            self.weights.append(func(*args, **asking)[1].float())
        return func(*args, **kwargs)


def _weights_of(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The softmax inside `scaled_dot_product_attention`, whose arguments these are."""
    if enable_gqa:
        key = key.repeat_interleave(query.shape[-3] // key.shape[-3], dim=-3)
    if scale is None:
        scale = query.shape[-1] ** -0.5
    scores = (query.float() @ key.float().transpose(-2, -1)).float() * scale
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attn_mask, -torch.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    weights = scores.softmax(dim=-1)
    return weights.unsqueeze(1) if weights.ndim == 3 else weights
