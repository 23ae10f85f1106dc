"""Hands the allocator's unused blocks back to the GPU's driver."""

import torch

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class EmptyCache(Trick[declared.EmptyCache]):
    def unsupported_reason(self) -> str | None:
        return "On a CPU, torch keeps no cache to empty." if self.device.type == "cpu" else None

    def code(self) -> Code:
        kind = "mps" if self.device.type == "mps" else "cuda"
        return {
            "after_step": (
                f"if step == 1 or step % {self.options.every} == 0:\n    torch.{kind}.empty_cache()"
            )
        }

    def after_step(self, step: int) -> None:
        if not self.evidence or step % self.options.every == 0:
            before = self._reserved()
            torch.get_device_module(self.device).empty_cache()
            released = self.count("bytes_released", before - self._reserved())
            self.prove(
                released,
                "The cache held no unused block.",
                calls=self.count("calls"),
                bytes_released=released,
            )

    def _reserved(self) -> int:
        if self.device.type == "mps":
            return torch.mps.driver_allocated_memory()
        return torch.cuda.memory_reserved(self.device)
