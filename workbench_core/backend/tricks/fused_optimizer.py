"""Updates all the weights in one kernel."""

import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class FusedOptimizer(Trick[Options]):
    def code(self) -> Code:
        lines: Code = {"optimizer": "fused=True"}
        if self._needs_momenta:
            lines["setup"] = (
                "for parameter in model.parameters():  # Fused SGD wants one for all, or "
                "for none.\n"
                '    optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)'
            )
        return lines

    @property
    def _needs_momenta(self) -> bool:
        train = self.task.experiment.train
        return train.optimizer == "sgd" and train.momentum > 0

    def apply(self) -> None:
        self.train_state.optimizer_arguments["fused"] = True
        if self._needs_momenta:
            self.train_state.before_update.append(self._give_momenta)

    def _give_momenta(self, phase: Phase, loss: Tally) -> None:
        """Fused SGD fails if some weights have a momentum and others, just thawed, have none."""
        state = self.train_state.optimizers[phase.name].state
        for parameter in self.train_state.parameters(phase):
            if parameter.grad is not None and state[parameter].get("momentum_buffer") is None:
                state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def after_step(self, step: int) -> None:
        if not self.evidence:
            fused = sum(
                len(group["params"]) for group in self.train_state.groups() if group["fused"]
            )
            self.prove(fused, "The optimizer fused nothing.", tensors_fused=fused)
