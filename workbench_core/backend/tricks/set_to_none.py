"""`zero_grad(set_to_none=True)`."""

from torch.optim import Optimizer

from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait


class SetToNone(Trick[Options]):
    """Frees the gradients between steps, instead of filling them with zeros."""

    def unsupported_reason(self) -> str | None:
        if others := tricks_with(Trait.KEEPS_GRADIENTS, self.experiment.tricks):
            return f"zero_grad is never called while '{others[0].title}' is on."
        return None

    def code(self) -> Code:
        return {"zero_grad": Snippet("optimizer.zero_grad(set_to_none=True)")}

    def apply(self) -> None:
        self.train_state.zero_grad = self._zero_grad

    def _zero_grad(self, optimizer: Optimizer) -> None:
        if self.effective:  # The saving has been measured.
            optimizer.zero_grad(set_to_none=True)
            return
        bytes_before = held_bytes(self.train_state.gradients())
        optimizer.zero_grad(set_to_none=True)
        if bytes_before:
            freed = bytes_before - held_bytes(self.train_state.gradients())
            self.prove(freed > 0, bytes_freed_each_step=freed)

    def finish(self) -> None:
        if not self.evidence:  # A run of one step has had no gradients to free yet.
            self._zero_grad(next(iter(self.train_state.optimizers.values())))
