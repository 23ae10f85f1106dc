"""The layers that keep padding out of a model's output. Exported scripts hold copies of them."""

import torch
from torch import Tensor, nn


class PaddingMask(nn.Module):
    """Turns ids into 1 for a token and 0 for padding.

    The first position always counts, so that even an empty text has something to attend to.
    """

    def __init__(self, padding_id: int) -> None:
        super().__init__()
        self.padding_id = padding_id

    def forward(self, ids: Tensor) -> Tensor:
        is_first = torch.arange(ids.shape[1], device=ids.device) == 0
        return ((ids != self.padding_id) | is_first).float()


class MaskedPool(nn.Module):
    """Reduces a sequence to one vector: the mean or the maximum of the tokens whose mask is 1."""

    def __init__(self, reduce: str = "mean") -> None:
        super().__init__()
        self.reduce = reduce

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return x.amax(dim=1) if self.reduce == "max" else x.mean(dim=1)
        is_token = mask.unsqueeze(-1) > 0
        if self.reduce == "max":
            return x.masked_fill(~is_token, float("-inf")).amax(dim=1)
        return x.masked_fill(~is_token, 0).sum(dim=1) / is_token.sum(dim=1)
