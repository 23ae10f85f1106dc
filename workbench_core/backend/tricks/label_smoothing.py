"""Label smoothing."""

from collections.abc import Sequence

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
        if self.task.objective.class_weights is None:
            with self.task.objective.without_focus():
                target = self.task.smoothed_target(self.device).tolist()
            smallest, largest = min(target), max(target)
            self.prove(smallest > 0, target_of_the_label=largest, target_of_the_others=smallest)
        else:
            self.prove(True, amount=self.options.amount, spread="by the class weights")
