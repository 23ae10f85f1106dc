"""What mixup and CutMix share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.spec.catalog.trick_options import Cutmix, Mixup

MixOptionsT = TypeVar("MixOptionsT", Mixup, Cutmix)
MixFunction = Callable[[Tensor, Tensor, np.random.Generator, float], tuple[Tensor, Tensor, float]]


class Mixing(Trick[MixOptionsT]):
    """A trick that mixes each sample with its neighbour in the batch.

    Its random numbers depend only on the seed, the step and the rank, so it has no state to save.
    """

    mix: MixFunction
    stream: int
    """Sets its random numbers apart from all others that derive from the same seed."""

    def unsupported_reason(self) -> str | None:
        form = self.task.schema.input_form
        if form is None:
            return None
        if form.grouped:
            return (
                f"{self.entry.title} mixes one tensor of samples, and cannot know how to mix this "
                f"data's inputs ({', '.join(form.labels)}) together."
            )
        return None

    def code(self) -> Code:
        function = self.mix.__name__
        rng = f"{function}_rng"
        rank = "rank" if self.experiment.is_distributed else "0"
        return {
            "before_step": Snippet(
                f"{rng} = np.random.default_rng([SEED, {self.stream}, step, {rank}])"
            ),
            "batch": Snippet(
                "if targets.ndim == 1:\n"
                "    targets = F.one_hot(targets, len(CLASSES)).float()\n"
                f"inputs, targets, _ = {function}(inputs, targets, {rng}, {self.options.alpha})",
                imports=(IMPORT_F,),
                helpers=(self.mix,),
            ),
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        rank = self.train_state.ranks.rank
        rng = np.random.default_rng([self.experiment.seed, self.stream, step, rank])
        for batch in batches:
            data = batch.data
            # Another trick may have mixed the batch already.
            labels = data["soft_targets" if "soft_targets" in data else "targets"]
            if labels.ndim == 1:
                labels = functional.one_hot(labels, len(self.task.dataset.classes)).float()
            data["inputs"], data["soft_targets"], share = self.mix(
                data["inputs"], labels, rng, self.options.alpha
            )
            if batch.size > 1:
                self._add_to_evidence(share)
        if not self.effective:
            self.prove(False, "A batch of one sample has nothing to mix with.")

    def _add_to_evidence(self, share: float) -> None:
        count = self.count_so_far("batches_mixed") + 1
        mean = self.number_so_far("mean_share_mixed_in")
        self.prove(True, batches_mixed=count, mean_share_mixed_in=mean + (share - mean) / count)
