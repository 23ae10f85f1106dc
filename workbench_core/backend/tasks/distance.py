"""What regression and autoencoding share: a loss that is a distance from the target."""

from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import Loss, Models, ScriptParts, Tally, Task
from workbench_core.spec.catalog import task_options


class Distance(Task):
    @property
    def function(self) -> str:
        options = self.experiment.task_options
        assert isinstance(options, task_options.Distance)
        return f"{options.loss}_loss"

    def distances(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """One for each sample."""
        each = getattr(functional, self.function)(outputs.float(), targets, reduction="none")
        return each.flatten(1).mean(dim=1)

    def loss(self, models: Models, batch: Batch) -> Loss:
        outputs, targets = models["main"](batch["inputs"]), batch["targets"]
        total = (self.objective.loss or self.distances)(outputs, targets).sum()
        outputs = outputs.detach().float()
        return Loss(total, len(targets), self.metrics(outputs, targets), outputs)

    def metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tally]:
        return self.objective.own_metrics(outputs, targets)

    def held_out(self, outputs: Tensor, targets: Tensor) -> dict[str, Tally]:
        plain = Tally(self.distances(outputs, targets).sum(), len(targets))
        return {"loss": plain, **self.metrics(outputs, targets)}

    def worded(self, about: str, **scores: str) -> ScriptParts:
        mean = f"F.{self.function}(logits, targets{{}})"
        summed = f"{mean} * len(inputs)"
        scores = {"loss": summed.format(""), **scores}
        return ScriptParts(about, mean, summed, scores=scores, outputs="outputs")
