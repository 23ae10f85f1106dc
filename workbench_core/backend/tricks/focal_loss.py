"""Focal loss."""

from collections.abc import Sequence

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.focal import focal_cross_entropy
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.layer_probes import probe_loss
from workbench_core.spec.catalog import recipe_options
from workbench_core.spec.catalog.snippets import Snippet


class FocalLoss(Trick[recipe_options.FocalLoss]):
    """Discounts what the model already gets right. Validation keeps the plain loss."""

    def unsupported_reason(self) -> str | None:
        if self.options.gamma == 0:
            return "With a gamma of 0, it is the plain loss."
        return None

    def code(self) -> Code:
        code: Code = {"loss_arguments": Snippet(f"gamma={self.options.gamma}")}
        if not self.task.weighs_positives:  # Our binary cross-entropy takes `gamma` itself.
            code["loss_function"] = Snippet("focal_cross_entropy", helpers=(focal_cross_entropy,))
        return code

    def apply(self) -> None:
        self.task.objective.gamma = self.options.gamma

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence or batches[0].size == 0:
            return
        focal = float(probe_loss(self.train_state, batches[0]).sum)
        with self.task.objective.without_focus():
            plain = float(probe_loss(self.train_state, batches[0]).sum)
        if focal < plain:  # They are equal if all of these samples are ignored or weigh nothing.
            self.prove(True, first_share_of_plain_loss=focal / plain)
