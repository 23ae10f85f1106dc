"""The layers that torch lacks. Exported scripts hold copies of these classes."""

import math
from typing import Any

import torch
from torch import Tensor, nn


class Add(nn.Module):
    """Sums its inputs."""

    def forward(self, first: Tensor, *rest: Tensor) -> Tensor:
        return sum(rest, first)


class Multiply(nn.Module):
    """Multiplies its inputs, value by value."""

    def forward(self, first: Tensor, *rest: Tensor) -> Tensor:
        return math.prod(rest, start=first)


class Concat(nn.Module):
    """Joins its inputs along a dimension."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, dim=self.dim)


class Einsum(nn.Module):
    """Applies `torch.einsum` to its inputs."""

    def __init__(self, equation: str) -> None:
        super().__init__()
        self.equation = equation

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.einsum(self.equation, *inputs)


class Reshape(nn.Module):
    """Gives each sample another shape."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], *self.shape)


class Permute(nn.Module):
    """Reorders each sample's dimensions. The batch stays first."""

    def __init__(self, order: tuple[int, ...]) -> None:
        super().__init__()
        self.order = order

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, *self.order)


class Mean(nn.Module):
    """Averages over a dimension, and removes it."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.dim)


class Roll(nn.Module):
    """Shifts values along a dimension, wrapping round at its ends."""

    def __init__(self, shift: int, dim: int) -> None:
        super().__init__()
        self.shift = shift
        self.dim = dim

    def forward(self, x: Tensor) -> Tensor:
        return x.roll(self.shift, self.dim)


class Part(nn.Module):
    """Takes a range of each sample's channels or features."""

    def __init__(self, start: int, stop: int) -> None:
        super().__init__()
        self.start = start
        self.stop = stop

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self.start : self.stop]


class Windows(nn.Module):
    """Views the last dimension as overlapping windows, without copying it."""

    def __init__(self, size: int, step: int, count: int) -> None:
        super().__init__()
        self.size = size
        self.step = step
        self.count = count

    def forward(self, x: Tensor) -> Tensor:
        # as_strided would read on into the next row, or the next sample, with no error.
        if (self.count - 1) * self.step + self.size > x.shape[-1]:
            raise ValueError("The windows reach beyond the end of the input.")
        *outer_strides, stride = x.stride()
        shape = (*x.shape[:-1], self.count, self.size)
        return x.as_strided(shape, (*outer_strides, stride * self.step, stride))


class Tokens(nn.Module):
    """Turns channels x height x width into a sequence with one token for each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(2).transpose(1, 2)


class Positions(nn.Module):
    """Adds a learned vector to each position of a sequence."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(length, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight


class Embed(nn.Embedding):
    """An embedding that also takes floats from 0 to 1, which it scales and rounds to ids."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_floating_point():
            x = (x.float().clamp(0, 1) * (self.num_embeddings - 1)).round().long()
        return super().forward(x)


class Recurrent(nn.Module):
    """A GRU or an LSTM that returns one tensor: its last state, or all of its states."""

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
        rnn_class = {"gru": nn.GRU, "lstm": nn.LSTM}[kind]
        self.rnn = rnn_class(
            width, hidden_size, layers, batch_first=True, bidirectional=bidirectional
        )
        self.keep = keep
        self.hidden_size = hidden_size

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.rnn(x)
        if self.keep == "all":
            return states
        # The backward direction has seen everything at the first position, not the last.
        return torch.cat(
            [states[:, -1, : self.hidden_size], states[:, 0, self.hidden_size :]], dim=1
        )


class Attention(nn.Module):
    """Multi-head attention from `x` to `memory`, or to `x` itself if there is no memory."""

    def __init__(
        self, width: int, heads: int, dropout: float = 0.0, memory_width: int | None = None
    ) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = dropout
        self.query = nn.Linear(width, width)
        self.key_and_value = nn.Linear(memory_width or width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(
        self, x: Tensor, memory: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """`mask` is batch x length, and is 0 at the tokens that nothing may attend to."""
        query = self.query(x)
        key, value = self.key_and_value(x if memory is None else memory).chunk(2, -1)
        query, key, value = self.split_heads(query), self.split_heads(key), self.split_heads(value)
        dropout = self.dropout if self.training else 0.0
        visible = None if mask is None else mask[:, None, None, :] > 0
        mixed = nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask=visible, dropout_p=dropout
        )
        return self.out(mixed.transpose(1, 2).flatten(2))

    def split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Transformer(nn.Module):
    """A pre-norm transformer block: self-attention, then an MLP, each with a skip connection."""

    def __init__(self, width: int, heads: int, expansion: int = 4, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attention = Attention(width, heads, dropout)
        self.norm2 = nn.LayerNorm(width)
        self.widen = nn.Linear(width, expansion * width)
        self.gelu = nn.GELU()
        self.dropout = nn.Dropout(dropout)
        self.narrow = nn.Linear(expansion * width, width)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        x = x + self.attention(self.norm1(x), None, mask)
        return x + self.narrow(self.dropout(self.gelu(self.widen(self.norm2(x)))))


class FlipGradient(torch.autograd.Function):
    """The identity, with its gradient multiplied by `-strength`."""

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
    """Passes its input on, and flips the sign of its gradient."""

    def __init__(self, strength: float = 1.0) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, x: Tensor) -> Tensor:
        return FlipGradient.apply(x, self.strength)


class StepFunction(torch.autograd.Function):
    """`sign` or `round`, with the gradient of the identity."""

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
    """Applies `sign` or `round`, and lets the gradient pass as if it had not."""

    def __init__(self, function: str = "sign") -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return StepFunction.apply(x, self.function)
