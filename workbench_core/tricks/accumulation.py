"""Adds the gradients of several micro-batches into each optimizer step."""

from collections.abc import Sequence

from workbench_core.catalog import tricks as declared
from workbench_core.data.batch import MicroBatch
from workbench_core.tricks.base import Place, Trick


class Accumulation(Trick[declared.Accumulation]):
    def code(self) -> dict[Place, str]:
        return {
            "batch": f"for inputs, targets in micro_batches:  # up to {self.options.steps} a step",
            "backward": "(loss_sum / samples_in_step).backward()",
        }

    def apply(self) -> None:
        self.rig.micro_batches = self.options.steps

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if len(batches) > self.evidence.get("micro_batches_per_step", 0):
            self.effective = len(batches) > 1
            self.evidence = {
                "micro_batches_per_step": len(batches),
                "samples_per_step": sum(batch.size for batch in batches),
            }
            if not self.effective:
                self.evidence["reason"] = "Each step had a single micro-batch."
