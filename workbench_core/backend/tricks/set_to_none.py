"""Frees the gradients between steps, instead of filling them with zeros."""

from torch.optim import Optimizer

from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class SetToNone(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        if "forget_zero_grad" in self.task.experiment.tricks:
            return "zero_grad is never called while 'Forget zero_grad' is on."
        return None

    def code(self) -> Code:
        return {"zero_grad": "optimizer.zero_grad(set_to_none=True)"}

    def apply(self) -> None:
        self.train_state.zero_grad = self._zero_grad

    def _zero_grad(self, optimizer: Optimizer) -> None:
        before = (
            0
            if self.evidence.get("bytes_freed_each_step")
            else held_bytes(self.train_state.gradients())
        )
        optimizer.zero_grad(set_to_none=True)
        if before:
            freed = before - held_bytes(self.train_state.gradients())
            self.prove(freed, bytes_freed_each_step=freed)

    def finish(self) -> None:
        if not self.evidence:  # A run of one step has had no gradients to free.
            self._zero_grad(next(iter(self.train_state.optimizers.values())))
