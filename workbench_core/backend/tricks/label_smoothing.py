"""Label smoothing."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class LabelSmoothing(Trick[trick_options.LabelSmoothing]):
    """Spreads a little of each label over all the classes."""

    def code(self) -> Code:
        return {"loss_arguments": Snippet(f"label_smoothing={self.options.amount}")}

    def apply(self) -> None:
        self.task.objective.smoothing = self.options.amount

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        target = self._sorted_target(batches[0])
        if self.task.objective.class_weights is None:
            smallest, largest = target[0], target[-1]
            self.prove(smallest > 0, target_of_the_label=largest, target_of_the_others=smallest)
        else:
            self.prove(True, amount=self.options.amount, spread="by the class weights")

    def _sorted_target(self, batch: MicroBatch) -> list[float]:
        """The probabilities that the task's own loss aims at for one label.

        At zero logits, the gradient of cross-entropy is 1 / classes minus those probabilities.
        """
        classes = self.task.outputs("main")
        logits = torch.zeros(1, classes, device=self.device, requires_grad=True)
        if self.task.dataset.targets.one_class_each:
            one_sample = {"inputs": None, "targets": batch.data["targets"][:1]}
            loss = self.task.loss({"main": lambda _: logits}, one_sample).sum
        else:
            loss = self.task.objective.cross_entropy(logits, logits.argmax(dim=1))
        loss.backward()
        assert logits.grad is not None
        return (1 / classes - logits.grad[0]).sort().values.tolist()
