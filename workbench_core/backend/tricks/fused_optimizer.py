"""The fused implementation of the optimizer."""

import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class FusedOptimizer(Trick[Options]):
    """Has the optimizer update all the weights in one kernel."""

    @property
    def _momentum_buffer(self) -> str | None:
        """The key of the optimizer's state that every parameter must have from the start."""
        train = self.experiment.train
        return train.optimizer_entry.fused_momentum_buffer if train.momentum > 0 else None

    def unsupported_reason(self) -> str | None:
        optimizer = self.experiment.train.optimizer_entry
        if optimizer.is_imported:
            return f"If {optimizer.title} takes it, set fused = true in train.optimizer_options."
        if not optimizer.fused:
            return f"{optimizer.title} has no fused implementation."
        return None

    def code(self) -> Code:
        code: Code = {"optimizer": Snippet("fused=True")}
        if buffer := self._momentum_buffer:
            code["setup"] = Snippet(
                "# The fused kernel needs a momentum buffer for every parameter, or for none.\n"
                "for parameter in model.parameters():\n"
                f'    optimizer.state[parameter]["{buffer}"] = torch.zeros_like(parameter)'
            )
        return code

    def apply(self) -> None:
        self.train_state.optimizer_arguments["fused"] = True
        if self._momentum_buffer:
            self.train_state.before_update.append(self._add_missing_buffers)

    def _add_missing_buffers(self, phase: Phase, loss: Tally) -> None:
        """The kernel fails if some weights have a momentum and others, just thawed, have none."""
        states = self.train_state.optimizers[phase.name].state
        buffer = self._momentum_buffer
        for parameter in self.train_state.parameters(phase):
            if parameter.grad is not None and states[parameter].get(buffer) is None:
                states[parameter][buffer] = torch.zeros_like(parameter)

    def after_step(self, step: int) -> None:
        if not self.evidence:
            groups = self.train_state.groups()
            fused = sum(len(group["params"]) for group in groups if group["fused"])
            self.prove(fused > 0, "The optimizer fused nothing.", tensors_fused=fused)
