"""Emptying the GPU allocator's cache."""

import torch

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class EmptyCache(Trick[trick_options.EmptyCache]):
    """Hands the allocator's unused blocks back to the GPU's driver, every so many steps."""

    def unsupported_reason(self) -> str | None:
        if self.device.type == "cpu":
            return "On a CPU, torch keeps no cache to empty."
        return None

    def code(self) -> Code:
        module = "mps" if self.device.type == "mps" else "cuda"
        condition = f"if step == 1 or step % {self.options.every} == 0:"
        return {"after_step": Snippet(f"{condition}\n    torch.{module}.empty_cache()")}

    def after_step(self, step: int) -> None:
        if not self.is_due(step, self.options.every):
            return
        reserved_before = self._reserved_bytes()
        torch.get_device_module(self.device).empty_cache()
        released = self.count_so_far("bytes_released") + reserved_before - self._reserved_bytes()
        self.prove(
            released != 0,
            "The cache held no unused block.",
            calls=self.count_so_far("calls") + 1,
            bytes_released=released,
        )

    def _reserved_bytes(self) -> int:
        if self.device.type == "mps":
            return torch.mps.driver_allocated_memory()
        return torch.cuda.memory_reserved(self.device)
