"""The layers that torch lacks. They use torch alone, since exported scripts copy them."""

import math
from typing import Any

import torch
from torch import Tensor, nn


class Add(nn.Module):
    def forward(self, first: Tensor, *rest: Tensor) -> Tensor:
        return sum(rest, first)


class Multiply(nn.Module):
    def forward(self, first: Tensor, *rest: Tensor) -> Tensor:
        return math.prod(rest, start=first)


class Concat(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, dim=self.dim)


class Einsum(nn.Module):
    def __init__(self, equation: str) -> None:
        super().__init__()
        self.equation = equation

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.einsum(self.equation, *inputs)


class Reshape(nn.Module):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], *self.shape)


class Permute(nn.Module):
    def __init__(self, order: tuple[int, ...]) -> None:
        super().__init__()
        self.order = order

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, *self.order)


class Mean(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.dim)


class Roll(nn.Module):
    def __init__(self, shift: int, dim: int) -> None:
        super().__init__()
        self.shift, self.dim = shift, dim

    def forward(self, x: Tensor) -> Tensor:
        return x.roll(self.shift, self.dim)


class Part(nn.Module):
    """Some of a sample's channels, or of its features."""

    def __init__(self, start: int, stop: int) -> None:
        super().__init__()
        self.start, self.stop = start, stop

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self.start : self.stop]


class Windows(nn.Module):
    """Overlapping views of the last dimension. Nothing is copied."""

    def __init__(self, size: int, step: int, count: int) -> None:
        super().__init__()
        self.size, self.step, self.count = size, step, count

    def forward(self, x: Tensor) -> Tensor:
        # as_strided would read on into the next row, or the next sample, without a word.
        if (self.count - 1) * self.step + self.size > x.shape[-1]:
            raise ValueError("The windows reach beyond the end of the input.")
        *outer, inner = x.stride()
        shape = (*x.shape[:-1], self.count, self.size)
        return x.as_strided(shape, (*outer, inner * self.step, inner))


class Tokens(nn.Module):
    """From channels x height x width to a sequence of pixels."""

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(2).transpose(1, 2)


class Positions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(length, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight


class Embed(nn.Embedding):
    """Also takes floats from 0 to 1, which it rounds to its ids."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_floating_point():
            x = (x.float().clamp(0, 1) * (self.num_embeddings - 1)).round().long()
        return super().forward(x)


class Recurrent(nn.Module):
    def __init__(
        self,
        kind: str,
        width: int,
        hidden_size: int,
        layers: int = 1,
        bidirectional: bool = False,
        keep: str = "last",
    ) -> None:
        super().__init__()
        make = {"gru": nn.GRU, "lstm": nn.LSTM}[kind]
        self.rnn = make(width, hidden_size, layers, batch_first=True, bidirectional=bidirectional)
        self.keep, self.size = keep, hidden_size

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.rnn(x)
        if self.keep == "all":
            return states
        # The backward direction has seen everything at the first position, not the last.
        return torch.cat([states[:, -1, : self.size], states[:, 0, self.size :]], dim=1)


class Attention(nn.Module):
    def __init__(
        self, width: int, heads: int, dropout: float = 0.0, memory_width: int | None = None
    ) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(width, width)
        self.key_and_value = nn.Linear(memory_width or width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        parts = self.query(x), *self.key_and_value(x if memory is None else memory).chunk(2, -1)
        query, key, value = (each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in parts)
        dropout = self.dropout if self.training else 0.0
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, width: int, heads: int, expansion: int = 4, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm1, self.attention = nn.LayerNorm(width), Attention(width, heads, dropout)
        self.norm2, self.widen = nn.LayerNorm(width), nn.Linear(width, expansion * width)
        self.gelu, self.dropout = nn.GELU(), nn.Dropout(dropout)
        self.narrow = nn.Linear(expansion * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        return x + self.narrow(self.dropout(self.gelu(self.widen(self.norm2(x)))))


class Reversed(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, strength: float) -> Tensor:
        return x.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.strength = inputs[1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -ctx.strength * gradient, None


class GradientReversal(nn.Module):
    def __init__(self, strength: float = 1.0) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        return Reversed.apply(x, self.strength)


class Stepped(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, function: str) -> Tensor:
        return x.sign() if function == "sign" else x.round()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


class StraightThrough(nn.Module):
    def __init__(self, function: str = "sign") -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return Stepped.apply(x, self.function)
