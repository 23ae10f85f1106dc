"""Muon, with AdamW for the weights that are not hidden matrices.

torch's Muon refuses convolutions. timm's always orthogonalises in bfloat16, which most CPUs only
emulate, and cannot hold a norm fixed. The tests compare this one with both.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.optimizer import ParamsT


def orthogonalise(matrix: Tensor, steps: int) -> Tensor:
    """Brings the singular values close to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, steps).T
    has_bfloat16 = matrix.is_cuda and torch.cuda.get_device_capability(matrix.device)[0] >= 8
    x = matrix.to(torch.bfloat16 if has_bfloat16 else torch.float32)
    x = x / x.norm().clamp(min=1e-7)
    # An iteration multiplies x by a polynomial of x @ x.T, which is small if x is wide. Three can
    # be joined before x is touched again. More would magnify rounding errors, as would bfloat16.
    joined = 3 if not has_bfloat16 and x.shape[1] >= 2 * x.shape[0] else 1
    for done in range(0, steps, joined):
        gram = x @ x.T
        product = factor = newton_schulz_factor(gram)
        for _ in range(min(joined, steps - done) - 1):
            gram = factor @ gram @ factor
            factor = newton_schulz_factor(gram)
            product = factor @ product
        x = product @ x
    return x


def newton_schulz_factor(gram: Tensor) -> Tensor:
    """The polynomial a + b * gram + c * gram @ gram, with Keller Jordan's coefficients."""
    factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    factor.diagonal().add_(3.4445)
    return factor


def muon_scale(rule: str, rows: int, columns: int) -> float:
    """What the orthogonal update of a matrix of that shape is multiplied by."""
    if rule == "adamw":
        return 0.2 * max(rows, columns) ** 0.5
    if rule == "original":
        return max(1, rows / columns) ** 0.5
    return 1.0


class Muon(torch.optim.Optimizer):
    """Moves each matrix along its orthogonalised momentum. A convolution has a row per filter.

    AdamW trains the parameters in `ends`, which are the embeddings and the head, and those that
    are no true matrix: biases, norms, class tokens and filters that see a single channel.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        ends: Iterable[Tensor] = (),
        momentum: float = 0.9,
        weight_decay: float = 0.01,
        matrix_lr_factor: float = 1.0,
        scale: str = "adamw",
        nesterov: bool = True,
        ns_steps: int = 5,
        fixed_norm: bool = False,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        fused: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "weight_decay": weight_decay,
            "matrix_lr_factor": matrix_lr_factor,
            "scale": scale,
            "nesterov": nesterov,
            "ns_steps": ns_steps,
            "fixed_norm": fixed_norm,
            "beta1": beta1,
            "beta2": beta2,
            "eps": eps,
            "fused": fused,
        }
        super().__init__(params, defaults)
        self.ends = set(ends)

    def is_matrix(self, weight: Tensor) -> bool:
        return weight.ndim >= 2 and min(weight.shape[:2]) > 1 and weight not in self.ends

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            trained = [weight for weight in group["params"] if weight.grad is not None]
            for weight in filter(self.is_matrix, trained):
                self.muon_step(weight, weight.grad, group)
            if others := [weight for weight in trained if not self.is_matrix(weight)]:
                self.adamw_step(others, group)

    def muon_step(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(weight)
        update = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
        if group["nesterov"]:
            update = gradient.lerp(update, group["momentum"])
        rate = group["lr"] * group["matrix_lr_factor"]
        if rate == 0:  # A layer whose rate is 0 keeps its norm too.
            return
        if group["fixed_norm"]:
            weight.mul_(len(weight) ** 0.5 / weight.norm().clamp(min=1e-7))
        elif group["weight_decay"]:
            weight.mul_(1 - rate * group["weight_decay"])
        if weight.ndim == 4 and weight.is_contiguous(memory_format=torch.channels_last):
            # The columns may be in any order, and that of the memory needs no copy.
            weight, update = weight.permute(0, 2, 3, 1), update.permute(0, 2, 3, 1)
        matrix = orthogonalise(update.flatten(1), group["ns_steps"])
        scale = muon_scale(group["scale"], *matrix.shape)
        weight.sub_(matrix.reshape(weight.shape), alpha=rate * scale)

    def adamw_step(self, weights: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state["step"] = torch.zeros((), device=weight.device if group["fused"] else "cpu")
                state["exp_avg"] = torch.zeros_like(weight)
                state["exp_avg_sq"] = torch.zeros_like(weight)
        adamw(
            weights,
            [weight.grad for weight in weights],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=group["fused"] or None,
            amsgrad=False,
            beta1=group["beta1"],
            beta2=group["beta2"],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            maximize=False,
        )
