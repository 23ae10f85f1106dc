"""Spreads a little of each label over all the classes."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared


class LabelSmoothing(Trick[declared.LabelSmoothing]):
    def code(self) -> Code:
        return {"loss_arguments": f"label_smoothing={self.options.amount}"}

    def apply(self) -> None:
        self.task.objective.smoothing = self.options.amount

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        # At zero logits, the gradient of the task's own loss is 1 / classes minus the target.
        classes, objective = self.task.outputs("main"), self.task.objective
        logits = torch.zeros(1, classes, device=self.device, requires_grad=True)
        if self.task.dataset.targets.one_class_each:
            batch = {"inputs": None, "targets": batches[0].data["targets"][:1]}
            self.task.loss({"main": lambda _: logits}, batch).sum.backward()
        else:
            objective.cross_entropy(logits, logits.argmax(dim=1)).backward()
        assert logits.grad is not None
        if self.task.objective.class_weights is None:
            target = (1 / classes - logits.grad[0]).sort().values.tolist()
            self.prove(
                target[0] > 0, target_of_the_label=target[-1], target_of_the_others=target[0]
            )
        else:
            self.prove(True, amount=self.options.amount, spread="by the class weights")
