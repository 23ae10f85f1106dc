"""Gradient accumulation."""

from collections.abc import Sequence

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class Accumulation(Trick[trick_options.Accumulation]):
    """Adds up the gradients of several micro-batches for each optimizer step."""

    def code(self) -> Code:
        loop = f"for part in micro_batches:  # Up to {self.options.steps} a step."
        return {"micro_batches": Snippet(loop)}

    def short_code(self) -> ShortCode:
        if self.task.script_parts().weight == "len(samples)":
            return ShortCode(self.code())
        note = "Micro-batches count by their samples, and not by their pixels or tokens."
        return ShortCode(self.code(), note=note)

    def apply(self) -> None:
        self.train_state.micro_batches = self.options.steps

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if len(batches) > self.count_so_far("micro_batches_per_step"):
            self.prove(
                len(batches) > 1,
                "Each step had a single micro-batch.",
                micro_batches_per_step=len(batches),
                samples_per_step=sum(batch.size for batch in batches),
            )
