"""Lookahead: every few steps, the weights are pulled back towards a slow copy of themselves."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import speed_record_options
from workbench_core.spec.catalog.snippets import Snippet

SlowWeights = dict[str, Tensor]
"""The slow copy of each tensor, by its name. It is empty before the trick's first step."""


def fast_weights(model: nn.Module, buffers: bool) -> dict[str, Tensor]:
    """The tensors that training changes. With `buffers`, they include BatchNorm's statistics."""
    tensors: dict[str, Tensor] = {
        name: each for name, each in model.named_parameters() if each.is_floating_point()
    }
    for name, buffer in model.named_buffers():
        if buffers and name.endswith(("running_mean", "running_var")):
            tensors[name] = buffer
    return tensors


@torch.no_grad()
def pull_back(slow: dict[str, Tensor], fast: dict[str, Tensor], decay: float) -> None:
    """Move the slow weights part of the way to the fast ones, which then go on from there."""
    torch._foreach_lerp_(list(slow.values()), list(fast.values()), 1 - decay)
    torch._foreach_copy_(list(fast.values()), list(slow.values()))


class Lookahead(Trick[speed_record_options.Lookahead, SlowWeights]):
    """Lets the optimizer run ahead for a few steps, and then keeps only a part of its way."""

    def unsupported_reason(self) -> str | None:
        if constructor_of(self.experiment.train).has_evaluation_weights:
            return (
                "A schedule-free optimizer works out its own average from the weights, and "
                "pulling them back would distort it. Choose another train.optimizer."
            )
        return None

    def code(self) -> Code:
        options = self.options
        setup = Snippet(
            f"fast = fast_weights(model, buffers={options.buffers})\n"
            "slow = {name: tensor.detach().clone() for name, tensor in fast.items()}",
            helpers=(fast_weights,),
        )
        is_due = f"step % {options.every} == 0"
        if options.last_update:
            is_due += " or step == total_steps"
        decay = f"{options.decay}"
        if options.growing:
            decay += " * (step / total_steps) ** 3"
        update = Snippet(f"if {is_due}:\n    pull_back(slow, fast, {decay})", helpers=(pull_back,))
        return {"setup": setup, "after_step": update}

    def short_code(self) -> ShortCode:
        return ShortCode(self.code(), values=("slow",))

    @cached_property
    def _fast(self) -> dict[str, Tensor]:
        return fast_weights(nn.ModuleDict(self.train_state.models), self.options.buffers)

    def start(self, total_steps: int) -> None:
        self._total_steps = total_steps
        self._slow: SlowWeights = {}
        self._first_pull: Tensor | None = None
        """How far the first update moved the weights. It stays on the device until it is read."""

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self._slow:  # Not in `start`: a branch loads the weights to go on from after that.
            self._copy_slow_weights({})

    def after_step(self, step: int) -> None:
        options = self.options
        is_last = options.last_update and step == self._total_steps
        if step % options.every != 0 and not is_last:
            return
        decay = options.decay
        if options.growing:
            decay *= min(step / self._total_steps, 1) ** 3
        if not self.effective and self._first_pull is None:
            with torch.no_grad():
                ways = torch._foreach_sub(list(self._fast.values()), list(self._slow.values()))
                self._first_pull = decay * get_total_norm(ways)
        pull_back(self._slow, self._fast, decay)
        self.evidence |= {"updates": self.count_so_far("updates") + 1, "last_decay": decay}

    def gather_evidence(self) -> None:
        if self._first_pull is not None:
            distance = float(self._first_pull)
            self._first_pull = None
            self.prove(distance > 0, **self.evidence | {"first_distance_pulled_back": distance})

    def bytes_held_later(self) -> int:
        """The size of the slow weights, which a trial does not count among the models."""
        return held_bytes(self._fast.values())

    def state_dict(self) -> SlowWeights:
        return self._slow

    def load_state_dict(self, state: SlowWeights) -> None:
        if state:
            self._copy_slow_weights(state)

    def _copy_slow_weights(self, saved: SlowWeights) -> None:
        """A tensor that was not saved, as when a branch adds the buffers, starts where it is."""
        self._slow = {
            name: torch.empty_like(tensor).copy_(saved.get(name, tensor.detach()))
            for name, tensor in self._fast.items()
        }
