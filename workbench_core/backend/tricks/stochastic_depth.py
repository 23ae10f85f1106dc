"""Stochastic depth."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.models.residual import DROP_RATE_ATTRIBUTES, Branch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.blocks import full_name
from workbench_core.backend.tricks.model_structure import (
    EXAMPLE_SIZE,
    NO_BRANCH,
    as_one_model,
    branches_of,
    probe_forward,
)
from workbench_core.spec.catalog import model_trick_options
from workbench_core.spec.catalog.snippets import Snippet


def drop_samples(
    block: nn.Module, rate: float, batch_dim: int, layer: nn.Module, inputs: Any, output: Any
) -> Any:
    """A forward hook that zeroes random samples, and scales up the others to keep the mean."""
    if not block.training:  # The layer's own mode will not do: a frozen BatchNorm is in eval mode.
        return output
    if isinstance(output, tuple):
        return drop_samples(block, rate, batch_dim, layer, inputs, output[0]), *output[1:]
    shape = [size if dim == batch_dim else 1 for dim, size in enumerate(output.shape)]
    return output * output.new_empty(shape).bernoulli_(1 - rate).div_(1 - rate)


def drop_branch(model: nn.Module, name: str, rate: float, batch_dim: int = 0) -> None:
    """Drop the residual branch that ends in the named layer, for that share of the samples."""
    block = model.get_submodule(name.rpartition(".")[0])
    model.get_submodule(name).register_forward_hook(partial(drop_samples, block, rate, batch_dim))


class BranchEnd(NamedTuple):
    """The module at which a branch is dropped."""

    name: str
    rate: float
    batch_dim: int
    rate_attribute: str | None
    """Where the module keeps its rate, if it is a layer for stochastic depth already."""


class StochasticDepth(Trick[model_trick_options.StochasticDepth]):
    """Skips each residual branch for random samples, and deeper branches more often."""

    @cached_property
    def branches(self) -> dict[str, list[Branch]]:
        return branches_of(self.task, self.train_state.models)

    @cached_property
    def ends(self) -> list[BranchEnd]:
        ends = []
        for model_name, branches in self.branches.items():
            for number, branch in enumerate(branches, 1):
                share = number / len(branches) if self.options.by_depth else 1
                if end := _end_of(branch, model_name, round(self.options.rate * share, 6)):
                    ends.append(end)
        rates = {end.name: end.rate for end in ends}  # Branches that share a layer share a rate.
        return [end._replace(rate=rates[end.name]) for end in ends]

    def unsupported_reason(self) -> str | None:
        if not any(self.branches.values()):
            return NO_BRANCH
        if not self.ends:
            return "No residual branch ends in a module of its own. End each in an nn.Identity."
        if self.options.rate == 0:
            return "At a rate of 0, no branch is ever skipped."
        return None

    def warning(self) -> str | None:
        count = sum(map(len, self.branches.values()))
        if len(self.ends) == count:
            return None
        return (
            f"Stochastic depth skips only {len(self.ends)} of the {count} residual branches. The "
            "others end in no module of their own, such as an nn.Identity."
        )

    def layers_chosen(self) -> dict[str, float]:
        return {end.name: end.rate for end in self.ends}

    def code(self) -> Code:
        lines = []
        for name, rate, batch_dim, attribute in dict.fromkeys(self.ends):
            if attribute:
                lines.append(f"model.get_submodule({name!r}).{attribute} = {rate}")
            elif batch_dim:
                lines.append(f"drop_branch(model, {name!r}, {rate}, batch_dim={batch_dim})")
            else:
                lines.append(f"drop_branch(model, {name!r}, {rate})")
        needs_hook = not all(end.rate_attribute for end in self.ends)
        helpers = (drop_samples, drop_branch) if needs_hook else ()
        return {"model": Snippet("\n".join(lines), helpers=helpers)}

    def apply(self) -> None:
        model = as_one_model(self.train_state.models)
        for name, rate, batch_dim, attribute in dict.fromkeys(self.ends):
            if attribute:
                setattr(model.get_submodule(name), attribute, rate)
            else:
                drop_branch(model, name, rate, batch_dim)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        # A branch that starts at zero shows nothing yet, so it looks again at steps 2, 4, 8...
        if self.effective or step.bit_count() > 1:
            return
        if changed := self._branches_changed(batches[0]):
            rates = [end.rate for end in self.ends]
            self.prove(
                True,
                branches=changed,
                lowest_rate=min(rates),
                highest_rate=max(rates),
                models_own_layers=sum(bool(end.rate_attribute) for end in self.ends),
            )

    def finish(self) -> None:
        if not self.effective:
            self.prove(False, "Each residual branch put out only zeros whenever it was checked.")

    def _branches_changed(self, batch: MicroBatch) -> int:
        """How many branches a training pass is seen to zero or to scale up."""
        before: dict[BranchEnd, Tensor] = {}
        changed = set()

        def look_before(end: BranchEnd, layer: nn.Module, inputs: Any, output: Any) -> None:
            before[end] = _first(inputs if end.rate_attribute else output)

        def look_after(end: BranchEnd, layer: nn.Module, inputs: Any, output: Any) -> None:
            if not torch.equal(before.pop(end), _first(output)):
                changed.add(end)

        model = as_one_model(self.train_state.models)
        with ExitStack() as hooks:
            for end in set(self.ends):
                register = model.get_submodule(end.name).register_forward_hook
                hooks.enter_context(register(partial(look_before, end), prepend=True))
                hooks.enter_context(register(partial(look_after, end)))
            probe_forward(self.train_state, batch)
        return sum(end in changed for end in self.ends)


def _end_of(branch: Branch, model_name: str, rate: float) -> BranchEnd | None:
    found = branch.module_to_scale()
    if found is None:
        return None
    path, operation = found
    if EXAMPLE_SIZE not in operation.shape[:2]:
        return None  # Its rows are not samples, but windows of them, say.
    attribute = DROP_RATE_ATTRIBUTES.get(operation.kind)
    if attribute and not hasattr(operation.layer, attribute):
        attribute = None
    batch_dim = operation.shape.index(EXAMPLE_SIZE)
    return BranchEnd(full_name(model_name, path), rate, batch_dim, attribute)


def _first(value: Any) -> Tensor:
    return value[0] if isinstance(value, tuple) else value
