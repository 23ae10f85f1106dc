"""Says where the memory goes: weights, gradients, the optimizer and activations."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.tensor_memory import held_bytes
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.first_outputs import activation_bytes
from workbench_core.spec.catalog import trick_options as declared


class MemorySummary(Trick[declared.MemorySummary]):
    def code(self) -> Code:
        return {
            "after_step": f"if step == 1 or step % {self.options.every} == 0:\n"
            '    print("Bytes of weights:", sum(p.nbytes for p in model.parameters()))\n'
            '    if device.type == "cuda":\n'
            "        print(torch.cuda.memory_summary(device))"
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._batch = batches[0] if not self.evidence or step % self.options.every == 0 else None

    def after_step(self, step: int) -> None:
        if self._batch is None:
            return
        train_state = self.train_state
        states = (state for o in train_state.optimizers.values() for state in o.state.values())
        parts = {
            "weights": held_bytes(
                t for m in train_state.models.values() for t in m.state_dict().values()
            ),
            "gradients": held_bytes(train_state.gradients()),
            "optimizer": held_bytes(value for state in states for value in state.values()),
            "activations": activation_bytes(train_state, train_state.eager, self._batch),
        }
        total = sum(parts.values())
        self.report(
            f"Tensor memory at step {step:,}. Activations are what one micro-batch keeps for its "
            "backward pass, run eagerly.",
            columns=["Part", "MiB", "Share"],
            rows=[[name.capitalize(), n / 2**20, f"{n / total:.0%}"] for name, n in parts.items()],
            text=torch.cuda.memory_summary(self.device) if self.device.type == "cuda" else "",
        )
        self.prove(True, **{f"{name}_bytes": size for name, size in parts.items()})
        self._batch = None
