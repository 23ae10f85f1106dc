"""Trains on the same few samples at every step, which any sound model learns by heart."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class OverfitBatch(Trick[Options]):
    def code(self) -> Code:
        return {"samples": "samples = first_samples  # The same at every step, and not augmented."}

    def apply(self) -> None:
        self.train_state.one_batch = True
        self._first: torch.Tensor | None = None
        self._loss: Tally | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        key = "targets" if self.task.dataset.targets.one_class_each else "samples"
        targets = torch.cat([batch.data[key] for batch in batches])
        if self._first is None:
            self._first = targets.clone()
        self._latest = targets

    def before_update(self, phase: Phase, loss: Tally) -> None:
        self._loss = loss
        if not self.evidence:
            self.evidence["first_loss"] = float(loss.sum / (loss.weight or 1))

    def gather_evidence(self) -> None:
        if self._loss is not None and self._first is not None:
            self.prove(
                torch.equal(self._first, self._latest),
                "The batch changed from step to step.",
                samples=int(self._first.numel()),
                first_loss=self.evidence["first_loss"],
                last_loss=float(self._loss.sum / (self._loss.weight or 1)),
            )
