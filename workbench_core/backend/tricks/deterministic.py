"""Allows only algorithms that give the same bits every time."""

import os

import torch

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import try_out
from workbench_core.spec.catalog import trick_options as declared


class Deterministic(Trick[declared.Deterministic]):
    def code(self) -> Code:
        lenient = ", warn_only=True" * self.options.warn_only
        return {
            "start": 'os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")\n'
            f"torch.use_deterministic_algorithms(True{lenient})"
        }

    def apply(self) -> None:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Before cuBLAS's first call.
        torch.use_deterministic_algorithms(True, warn_only=self.options.warn_only)

    def after_step(self, step: int) -> None:
        if self.evidence:
            return
        same: list[bool] = []
        for name, model in self.train_state.models.items():
            first, second = (try_out(model, self.task.example(name)) for _ in range(2))
            same += map(torch.equal, first, second)
        self.prove(
            all(same) and torch.are_deterministic_algorithms_enabled(),
            "Two passes over the same input gave different gradients.",
            tensors_equal_in_two_passes=f"{sum(same)} of {len(same)}",
        )

    def close(self) -> None:
        torch.use_deterministic_algorithms(False)
