"""Sharpness-aware minimisation (SAM)."""

from collections.abc import Iterator, Sequence

import torch
from pydantic import JsonValue
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import recipe_options
from workbench_core.spec.catalog.snippets import Snippet


@torch.no_grad()
def step_uphill(weights: list[Tensor], rho: float, adaptive: bool) -> None:
    """Move the weights a distance of `rho` along their gradient. A loss scale cancels out."""
    directions = tuple(weight.grad for weight in weights if weight.grad is not None)
    if adaptive:
        directions = torch._foreach_mul(directions, weights)
    steps = torch._foreach_mul(directions, rho / (get_total_norm(directions) + 1e-12))
    if adaptive:
        torch._foreach_mul_(steps, weights)
    torch._foreach_add_(weights, steps)


def sam_passes(model: nn.Module, rho: float, adaptive: bool) -> Iterator[None]:
    """Yields twice. Compute the gradient each time: first here, and then a step uphill.

    Both passes draw the same dropout masks. Afterwards the weights are back where they were, and
    BatchNorm has counted only the first pass.
    """
    with forked_rng(next(model.parameters()).device):
        yield
    weights: list[Tensor] = [weight for weight in model.parameters() if weight.grad is not None]
    changing = [tensor.detach() for tensor in (*weights, *model.buffers())]
    saved = [tensor.clone() for tensor in changing]  # Subtracting the step again would round.
    step_uphill(weights, rho, adaptive)
    try:
        yield
    finally:
        for tensor, original in zip(changing, saved, strict=True):
            tensor.copy_(original)


class Sam(Trick[recipe_options.Sam]):
    """Updates the weights with the gradient from a nearby point where the loss is higher."""

    @property
    def rho(self) -> float:
        if self.options.rho != "auto":
            return self.options.rho
        return 0.5 if self.options.adaptive else 0.05

    def unsupported_reason(self) -> str | None:
        if self.rho == 0:
            return "With a rho of 0, both passes give the same gradient."
        return None

    def code(self) -> Code:
        header = f"for _ in sam_passes(model, rho={self.rho}, adaptive={self.options.adaptive}):"
        return {"passes": Snippet(header, helpers=(step_uphill, sam_passes))}

    def apply(self) -> None:
        self.train_state.passes = self._passes
        self._batches: Sequence[MicroBatch] = ()

    def choices(self) -> dict[str, JsonValue]:
        return {"rho": self.rho}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._batches = batches

    def _passes(self) -> Iterator[None]:
        passes = sam_passes(self.train_state.models["main"], self.rho, self.options.adaptive)
        # A model may overwrite its input, and the second pass must see what the first one saw.
        unchanged = [_copy_of(batch.data["inputs"]) for batch in self._batches]
        yield next(passes)
        for batch, inputs in zip(self._batches, unchanged, strict=True):
            batch.data["inputs"] = inputs
        if self.evidence:
            yield from passes
            return
        first_gradients = [gradient.clone() for gradient in self.train_state.gradients()]
        yield from passes
        self._compare_with(first_gradients)

    def _compare_with(self, first_gradients: list[Tensor]) -> None:
        pairs = zip(first_gradients, self.train_state.gradients(), strict=True)
        difference = get_total_norm([second - first for first, second in pairs])
        change = difference / get_total_norm(first_gradients)
        if change.isfinite() and change > 0:  # After an fp16 overflow, a later step will show it.
            self.prove(True, rho=self.rho, relative_change_of_first_gradient=float(change))


def _copy_of(inputs: Tensor | InputGroup | list[Tensor]) -> Tensor | InputGroup | list[Tensor]:
    return [each.clone() for each in inputs] if isinstance(inputs, list) else inputs.clone()
