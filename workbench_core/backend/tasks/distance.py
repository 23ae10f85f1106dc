"""What regression and autoencoding share: a loss that measures the distance to the target."""

from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import Loss, Models, Task, tallied
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet


class DistanceTask(Task):
    """A task whose loss is the MSE, L1 or Huber loss, as `task_options.loss` chooses."""

    @property
    def function_name(self) -> str:
        """The loss's name in `torch.nn.functional`."""
        options = self.experiment.task_options
        assert isinstance(options, task_options.Distance)
        return f"{options.loss}_loss"

    def distances(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Each sample's mean distance to its target."""
        function = getattr(functional, self.function_name)
        return function(outputs.float(), targets, reduction="none").flatten(1).mean(dim=1)

    def loss(self, models: Models, batch: Batch) -> Loss:
        outputs = models["main"](batch["inputs"])
        targets = batch["targets"]
        per_sample_loss = self.objective.loss or self.distances
        total = per_sample_loss(outputs, targets).sum()
        outputs = outputs.detach().float()
        return Loss(total, len(targets), tallied(self.metrics(outputs, targets)), outputs)

    def metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """What is recorded beside the loss for each sample, in both training and validation."""
        return self.objective.own_metrics(outputs, targets)

    def validation_means(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """The metrics, and the plain loss even if the user's own is used in training."""
        return {"loss": self.distances(outputs, targets), **self.metrics(outputs, targets)}

    def distance_script_parts(self, about: str, **scores: Snippet) -> ScriptParts:
        """The script's parts for this loss, with any further validation `scores`."""
        function = f"F.{self.function_name}"
        loss = Snippet(f"{function}(outputs, targets) * len(inputs)", (IMPORT_F,))
        return ScriptParts(
            about=about,
            outputs="outputs",
            loss=function + "({outputs}, {targets}{arguments})",
            scores={"loss": loss, **scores},
        )
