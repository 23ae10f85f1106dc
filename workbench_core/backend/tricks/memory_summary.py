"""A summary of where the memory goes."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.layer_probes import activation_bytes
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class MemorySummary(Trick[trick_options.MemorySummary]):
    """Reports the bytes held by weights, gradients, the optimizer and activations."""

    def code(self) -> Code:
        summary = Snippet(
            f"if step == 1 or step % {self.options.every} == 0:\n"
            '    print("Bytes of weights:", sum(p.nbytes for p in model.parameters()))\n'
            '    if device.type == "cuda":\n'
            "        print(torch.cuda.memory_summary(device))"
        )
        return {"after_step": summary}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._batch = batches[0] if self.is_due(step, self.options.every) else None

    def after_step(self, step: int) -> None:
        if self._batch is None:
            return
        sizes = self._measure(self._batch)
        self._batch = None
        total = sum(sizes.values())
        self.report(
            f"Tensor memory at step {step:,}. Activations are what one micro-batch keeps for its "
            "backward pass, run eagerly.",
            columns=["Part", "MiB", "Share"],
            rows=[
                [part.capitalize(), size / 2**20, f"{size / total:.0%}"]
                for part, size in sizes.items()
            ],
            text=torch.cuda.memory_summary(self.device) if self.device.type == "cuda" else "",
        )
        self.prove(True, **{f"{part}_bytes": size for part, size in sizes.items()})

    def _measure(self, batch: MicroBatch) -> dict[str, int]:
        state = self.train_state
        weights: list[torch.Tensor] = []
        for model in state.models.values():
            weights += model.state_dict().values()
        optimizer_values = []
        for optimizer in state.optimizers.values():
            for parameter_state in optimizer.state.values():
                optimizer_values += parameter_state.values()
        return {
            "weights": held_bytes(weights),
            "gradients": held_bytes(state.gradients()),
            "optimizer": held_bytes(optimizer_values),
            "activations": activation_bytes(state, state.eager, batch),
        }
