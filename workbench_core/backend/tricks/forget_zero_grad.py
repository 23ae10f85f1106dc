"""The classic bug, on purpose: each step's gradient is added to all the earlier ones."""

from typing import Any

import torch

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class ForgetZeroGrad(Trick[Options]):
    """The sum is kept apart, so that no gradient scaler or class weight divides it again."""

    def code(self) -> Code:
        if "amp" not in self.task.experiment.tricks:
            return {"zero_grad": "# optimizer.zero_grad() is missing here, on purpose."}
        return {
            "setup": "stale = {}",
            "gradients": "for parameter in model.parameters():\n"
            "    if parameter.grad is not None:  # As if zero_grad had been forgotten.\n"
            "        parameter.grad += stale.get(parameter, 0)",
            "after_step": "kept = [p for p in model.parameters() if p.grad is not None]\n"
            "stale = {parameter: parameter.grad.nan_to_num(0, 0, 0) for parameter in kept}",
        }

    def apply(self) -> None:
        self._stale: dict[int, torch.Tensor] = {}
        self._places = {parameter: i for i, parameter in enumerate(self.train_state.parameters())}
        self._phase: Phase | None = None

    def before_update(self, phase: Phase, loss: Tally) -> None:
        self._phase = phase
        self._own_norm = torch.nn.utils.get_total_norm(self.train_state.gradients(phase))
        for parameter in self.train_state.parameters(phase):
            if parameter.grad is not None and (place := self._places[parameter]) in self._stale:
                parameter.grad += self._stale[place]
        self._sum_norm = torch.nn.utils.get_total_norm(self.train_state.gradients(phase))

    def after_step(self, step: int) -> None:
        # After clipping, as the real bug has it. An fp16 overflow must not stay for ever.
        kept = ((place, p.grad) for p, place in self._places.items())
        self._stale = {place: grad.nan_to_num(0, 0, 0) for place, grad in kept if grad is not None}
        self.evidence["steps_added_up"] = self.count("steps_added_up")

    def gather_evidence(self) -> None:
        if self._phase is not None:
            steps = self.evidence["steps_added_up"]
            norms = {
                "norm_of_last_gradient": float(self._own_norm),
                "norm_of_sum": float(self._sum_norm),
            }
            self.prove(steps > 1, steps_added_up=steps, **norms)

    def state_dict(self) -> dict[str, Any]:
        return {"stale": self._stale}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stale = {place: grad.to(self.device) for place, grad in state["stale"].items()}
