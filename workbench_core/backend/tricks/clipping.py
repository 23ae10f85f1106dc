"""Gradient clipping."""

from typing import TypedDict

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_, clip_grad_value_, get_total_norm

from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import IMPORT_NN, Snippet


class ClippingState(TypedDict):
    """The counters behind the evidence. The tensors stay on the device, so no step waits."""

    updates: int
    clipped: Tensor
    largest: Tensor


class Clipping(Trick[trick_options.Clipping, ClippingState]):
    """Limits the gradient of a whole step, after the fp16 loss scale has been divided out."""

    def code(self) -> Code:
        call = f"nn.utils.clip_grad_{self.options.by}_(model.parameters(), {self.options.limit})"
        return {"gradients": Snippet(call, imports=(IMPORT_NN,))}

    def apply(self) -> None:
        self._updates = 0
        self._clipped = torch.zeros((), dtype=torch.int64, device=self.device)
        self._largest = torch.zeros((), device=self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        parameters = self.train_state.parameters(phase)
        limit = self.options.limit
        if self.options.by == "norm":
            size = clip_grad_norm_(parameters, limit)
        else:
            size = get_total_norm(self.train_state.gradients(phase), torch.inf)
            clip_grad_value_(parameters, limit)
        size = size.nan_to_num(nan=0, posinf=0)  # The scaler skips such an update.
        self._updates += 1
        self._clipped += size > limit
        self._largest = self._largest.maximum(size)

    def gather_evidence(self) -> None:
        if self._updates:
            clipped = int(self._clipped)
            self.prove(clipped > 0, steps_clipped=clipped, steps=self._updates)
            self.evidence[f"largest_{self.options.by}"] = float(self._largest)

    def finish(self) -> None:
        self.gather_evidence()
        if not self.effective:
            self._updates = 0  # Otherwise the next `gather_evidence` would erase the reason.
            self.evidence["reason"] = (
                f"No gradient's {self.options.by} came above {float(self._largest):.3g}, so the "
                f"limit of {self.options.limit:g} was never reached."
            )

    def state_dict(self) -> ClippingState:
        return {"updates": self._updates, "clipped": self._clipped, "largest": self._largest}

    def load_state_dict(self, state: ClippingState) -> None:
        self._updates = state["updates"]
        self._clipped.copy_(state["clipped"])
        self._largest.copy_(state["largest"])
