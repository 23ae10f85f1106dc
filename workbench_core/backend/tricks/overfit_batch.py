"""Overfitting one batch, as a test of the model and the loss."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class OverfitBatch(Trick[Options]):
    """Trains on the same few samples at every step, which any sound model memorises."""

    def code(self) -> Code:
        line = "samples = first_samples  # The same at every step, and not augmented."
        return {"samples": Snippet(line)}

    def short_code(self) -> ShortCode:
        code: Code = {
            "setup": Snippet("first_batch = next(iter(train_loader))"),
            "samples": Snippet("inputs, targets = first_batch  # The same at every step."),
        }
        is_augmented = bool(self.task.dataset.options.augment)
        return ShortCode(code, note="The batch is augmented, once." if is_augmented else "")

    def apply(self) -> None:
        self.train_state.one_batch = True
        self._first_batch: torch.Tensor | None = None
        self._last_loss: Tally | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        # A batch is recognised by its labels, or else by the indices of its samples.
        key = "targets" if self.task.dataset.targets.one_class_each else "samples"
        self._last_batch = torch.cat([batch.data[key] for batch in batches])
        if self._first_batch is None:
            self._first_batch = self._last_batch.clone()

    def before_update(self, phase: Phase, loss: Tally) -> None:
        self._last_loss = loss
        if not self.evidence:
            self.evidence["first_loss"] = _mean(loss)

    def gather_evidence(self) -> None:
        if self._last_loss is not None and self._first_batch is not None:
            self.prove(
                torch.equal(self._first_batch, self._last_batch),
                "The batch changed from step to step.",
                samples=self._first_batch.numel(),
                first_loss=self.evidence["first_loss"],
                last_loss=_mean(self._last_loss),
            )


def _mean(loss: Tally) -> float:
    return float(loss.sum / (loss.weight or 1))
