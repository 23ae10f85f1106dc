"""What mixup and CutMix share: each sample is mixed with its neighbour in the batch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.spec.catalog.trick_options import Cutmix, Mixup

Opts = TypeVar("Opts", Mixup, Cutmix)
Mix = Callable[[Tensor, Tensor, np.random.Generator, float], tuple[Tensor, Tensor, float]]


class Mixing(Trick[Opts]):
    """Draws depend on the seed, the step and the rank, so there is no state to keep."""

    mix: Mix
    salt: int

    def code(self) -> Code:
        name, rank = self.entry.name, "rank" if "ddp" in self.task.experiment.tricks else "0"
        return {
            "helpers": source_of(self.mix),
            "before_step": (
                f"{name}_draws = np.random.default_rng([SEED, {self.salt}, step, {rank}])"
            ),
            "batch": "if targets.ndim == 1:\n"
            "    targets = F.one_hot(targets, len(CLASSES)).float()\n"
            f"inputs, targets, _ = {name}(inputs, targets, {name}_draws, {self.options.alpha})",
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        draws = np.random.default_rng(
            [self.task.experiment.seed, self.salt, step, self.train_state.ranks.rank]
        )
        for batch in batches:
            data: dict[str, Any] = batch.data
            soft = data.get("soft_targets")
            if soft is None:
                soft = functional.one_hot(data["targets"], len(self.task.dataset.classes)).float()
            data["inputs"], data["soft_targets"], share = self.mix(
                data["inputs"], soft, draws, self.options.alpha
            )
            if batch.size > 1:
                count, mean = (
                    self.count("batches_mixed"),
                    self.evidence.get("mean_share_mixed_in", 0),
                )
                self.prove(
                    True, batches_mixed=count, mean_share_mixed_in=mean + (share - mean) / count
                )
        if not self.effective:
            self.prove(False, "A batch of one sample has nothing to mix with.")
