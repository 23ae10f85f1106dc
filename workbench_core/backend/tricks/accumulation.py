"""Adds the gradients of several micro-batches into each optimizer step."""

from collections.abc import Sequence

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class Accumulation(Trick[declared.Accumulation]):
    def code(self) -> Code:
        steps = self.options.steps
        return {"micro_batches": f"for part in micro_batches:  # Up to {steps} a step."}

    def apply(self) -> None:
        self.train_state.micro_batches = self.options.steps

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if len(batches) > self.evidence.get("micro_batches_per_step", 0):
            self.prove(
                len(batches) > 1,
                "Each step had a single micro-batch.",
                micro_batches_per_step=len(batches),
                samples_per_step=sum(batch.size for batch in batches),
            )
