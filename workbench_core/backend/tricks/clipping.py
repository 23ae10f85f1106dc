"""Limits the gradient, once it is whole and the fp16 scale has been divided out."""

from typing import Any

import torch
from torch.nn.utils import clip_grad_norm_, clip_grad_value_, get_total_norm

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class Clipping(Trick[declared.Clipping]):
    def code(self) -> Code:
        call = f"nn.utils.clip_grad_{self.options.by}_(model.parameters(), {self.options.limit})"
        return {"gradients": call}

    def apply(self) -> None:
        self._updates = 0
        self._clipped = torch.zeros((), dtype=torch.int64, device=self.device)
        self._largest = torch.zeros((), device=self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        parameters, limit = self.train_state.parameters(phase), self.options.limit
        if self.options.by == "norm":
            size = clip_grad_norm_(parameters, limit)
        else:
            size = get_total_norm(self.train_state.gradients(phase), torch.inf)
            clip_grad_value_(parameters, limit)
        size = size.nan_to_num(0, 0)  # The scaler skips such a step.
        self._updates += 1
        self._clipped += size > limit
        self._largest = self._largest.maximum(size)

    def gather_evidence(self) -> None:
        if self._updates:
            largest = {f"largest_{self.options.by}": float(self._largest)}
            self.prove(
                int(self._clipped), steps_clipped=int(self._clipped), steps=self._updates, **largest
            )

    def finish(self) -> None:
        self.gather_evidence()
        self._updates = self._updates if self.effective else 0
        if not self.effective:
            self.evidence["reason"] = (
                f"No gradient's {self.options.by} came above {float(self._largest):.3g}, so the "
                f"limit of {self.options.limit:g} was never reached."
            )

    def state_dict(self) -> dict[str, Any]:
        return {"updates": self._updates, "clipped": self._clipped, "largest": self._largest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._updates = state["updates"]
        self._clipped.copy_(state["clipped"])
        self._largest.copy_(state["largest"])
