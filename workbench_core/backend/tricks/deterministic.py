"""Deterministic algorithms."""

import torch

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import dry_run
from workbench_core.backend.tricks.repeatable_layers import (
    lacks_deterministic_kernel,
    use_deterministic_layers,
)
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class Deterministic(Trick[trick_options.Deterministic]):
    """Allows only algorithms that give the same bits every time."""

    def code(self) -> Code:
        arguments = "True, warn_only=True" if self.options.warn_only else "True"
        start = Snippet(
            'if torch.__version__ < "2.10":\n'
            '    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")\n'
            f"torch.use_deterministic_algorithms({arguments})",
            imports=("import os",),
        )
        code: Code = {"start": start}
        models = self.train_state.models.values()
        if any(lacks_deterministic_kernel(layer) for model in models for layer in model.modules()):
            code["model"] = Snippet(
                'if device.type == "cuda":\n    use_deterministic_layers(model)',
                helpers=(use_deterministic_layers,),
            )
        return code

    def apply(self) -> None:
        # `prepare_gpu` has configured cuBLAS, which may have started by now.
        torch.use_deterministic_algorithms(True, warn_only=self.options.warn_only)
        if self.device.type == "cuda":
            for model in self.train_state.models.values():
                use_deterministic_layers(model)

    def after_step(self, step: int) -> None:
        if self.evidence:
            return
        equal: list[bool] = []
        for name, model in self.train_state.models.items():
            first = dry_run(model, self.task.example(name))
            second = dry_run(model, self.task.example(name))
            equal += map(torch.equal, first.tensors(), second.tensors())
        self.prove(
            all(equal) and torch.are_deterministic_algorithms_enabled(),
            "Two passes over the same input gave different gradients.",
            tensors_equal_in_two_passes=f"{sum(equal)} of {len(equal)}",
        )

    def close(self) -> None:
        torch.use_deterministic_algorithms(False)
