"""The layers of a GPT, initialised as GPT-2's are. Exported scripts hold copies of them."""

import torch
from torch import Tensor, nn

from workbench_core.backend.models.modules import Embed


class NormalLinear(nn.Linear):
    """A linear layer whose weights start normally distributed, and whose bias starts at zero."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = False, std: float = 0.02
    ) -> None:
        self.std = std  # torch's constructor calls reset_parameters.
        super().__init__(in_features, out_features, bias)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.std)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class TokenEmbedding(Embed):
    """An embedding whose vectors start small, so that it can also serve as the head."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)


class TextPositions(nn.Embedding):
    """Adds a learned vector to each position of a text, which may be shorter than the table."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight[: x.shape[1]]


def rotate_by_position(x: Tensor, base: float = 10_000.0) -> Tensor:
    """Rotary positions: turns pairs of features by angles that grow with the position.

    The last two dimensions are the position and the features. Feature i is paired with feature
    i + width / 2, as in Llama.
    """
    length, width = x.shape[-2], x.shape[-1]
    frequencies = base ** (torch.arange(0, width, 2, device=x.device) / -width)
    angles = torch.arange(length, device=x.device)[:, None] * frequencies
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


class CausalAttention(nn.Module):
    """Multi-head self-attention in which a token sees only itself and earlier tokens."""

    def __init__(
        self,
        width: int,
        heads: int,
        rotary: bool = False,
        bias: bool = False,
        dropout: float = 0.0,
        out_std: float = 0.02,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.rotary = rotary
        self.dropout = dropout
        self.query_key_value = NormalLinear(width, 3 * width, bias)
        self.out = NormalLinear(width, width, bias, out_std)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.query_key_value(x).chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if self.rotary:
            query, key = rotate_by_position(query), rotate_by_position(key)
        dropout = self.dropout if self.training else 0.0
        mixed = nn.functional.scaled_dot_product_attention(
            query, key, value, dropout_p=dropout, is_causal=True
        )
        x = self.out(mixed.transpose(1, 2).flatten(2))
        return nn.functional.dropout(x, dropout) if dropout else x


class FeedForward(nn.Module):
    """A transformer's MLP: with a GELU as in GPT-2, or with a gate (SwiGLU) as in Llama."""

    def __init__(
        self,
        width: int,
        hidden: int,
        gated: bool = False,
        bias: bool = False,
        dropout: float = 0.0,
        out_std: float = 0.02,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.gate = NormalLinear(width, hidden, bias) if gated else None
        self.widen = NormalLinear(width, hidden, bias)
        self.activation = nn.SiLU() if gated else nn.GELU()
        self.narrow = NormalLinear(hidden, width, bias, out_std)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            hidden = self.activation(self.widen(x))
        else:
            hidden = self.activation(self.gate(x)) * self.widen(x)
        x = self.narrow(hidden)
        return nn.functional.dropout(x, self.dropout, self.training) if self.dropout else x
