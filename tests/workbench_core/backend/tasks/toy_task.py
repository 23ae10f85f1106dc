"""A whole task in one module, which `test_new_task.py` registers: quantile regression."""

import torch

from workbench_core.backend.tasks.base import Loss, Task, TaskPrediction, ValidationOutput
from workbench_core.backend.tasks.heads import check_number
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.options import Options, option
from workbench_core.spec.catalog.snippets import Snippet


class QuantileOptions(Options):
    quantile: float = option(0.5, "The fraction of targets that lie below.", low=0, high=1)


class Quantile(Task):
    columns = ("bound",)

    @property
    def quantile(self):
        return self.experiment.task_options.quantile

    def outputs(self, model):
        return 1

    def check_output(self, model, shape):
        check_number(shape, "model")

    def loss(self, models, batch):
        total = self._pinball(models["main"](batch["inputs"]), batch["targets"]).sum()
        return Loss(total, len(batch["targets"]))

    def validation_step(self, models, batch):
        bounds = models["main"](batch["inputs"])
        targets = batch["targets"]
        covered = (targets <= bounds).flatten()
        return ValidationOutput({"loss": self._pinball(bounds, targets), "coverage": covered})

    def predict(self, models, inputs, sizes):
        target = self.schema.details["target"]
        bounds = models["main"](inputs)[:, 0] * target["std"] + target["mean"]
        return [TaskPrediction([(bound,)], [f"Below {bound:.3g}"]) for bound in bounds.tolist()]

    def script_parts(self):
        error = "({targets} - {outputs})"
        return ScriptParts(
            about="a quantile model",
            outputs="bounds",
            loss=f"torch.maximum({self.quantile} * {error}, {self.quantile - 1} * {error}).mean()",
            loss_imports=(),
            scores={"coverage": Snippet("targets <= bounds")},
        )

    def _pinball(self, bounds, targets):
        errors = targets - bounds
        return torch.maximum(self.quantile * errors, (self.quantile - 1) * errors).flatten()
