"""Classification: one class for each sample, trained with cross-entropy."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Task,
    TaskPrediction,
    ValidationOutput,
    tallied,
)
from workbench_core.backend.tasks.cells import Rounded
from workbench_core.backend.tasks.drawing import to_pictures
from workbench_core.backend.tasks.heads import as_heads, linear_head
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 16
TOP_CLASSES = 5
"""How many of the likeliest classes a prediction's caption lists."""


class Classification(Task):
    """If the model has several outputs, each learns the classes and the first one predicts."""

    columns: tuple[str, ...] = ("label", "confidence")
    accepts_several_outputs = True
    activation = "softmax"
    has_decision_boundary = True

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits, *other_heads = as_heads(models["main"](batch["inputs"]))
        # A mixed batch has `soft_targets`. Its `targets` are then the dominant classes.
        labels = batch["targets"]
        is_mixed = "soft_targets" in batch
        targets = batch["soft_targets"] if is_mixed else labels
        total = self._summed_loss(logits, targets)
        if other_heads:
            for head in other_heads:
                total = total + self._summed_loss(head, targets)
            total = total / (1 + len(other_heads))
        class_weights = self.objective.class_weights
        weight: Tensor | int
        if class_weights is None:
            weight = len(labels)
        elif is_mixed:
            weight = (targets * class_weights).sum()
        else:
            weight = class_weights[labels].sum()
        logits = logits.detach()
        return Loss(total, weight, tallied(self._metrics(logits, labels)), logits)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits = as_heads(models["main"](batch["inputs"]))[0]
        labels = batch["targets"]
        loss = functional.cross_entropy(logits, labels, reduction="none")
        return ValidationOutput({"loss": loss, **self._metrics(logits, labels)})

    def _summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.objective.loss is not None:
            return self.objective.loss(logits, targets).sum()
        return self.objective.cross_entropy(logits, targets)

    def _metrics(self, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
        is_right = logits.argmax(dim=1) == labels
        return {"accuracy": is_right, **self.objective.own_metrics(logits, labels)}

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        classes = self.schema.classes
        if len(classes) < 2:
            raise InputError(
                f"The data has only the class '{classes[0]}', and classification needs two. "
                "Choose the folder that holds the class folders.",
                "data.source",
            )
        if shape != (len(classes),):
            raise InputError(
                f"The model's output has shape {shape}, but the data has {len(classes)} classes. "
                'End it with a flatten and a linear node whose out_features is "classes".',
                "model",
            )

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return linear_head(shape, last, "classes")

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        if not self.dataset.inputs.has_image_axes:
            return {}
        pixels = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        return {"batch": {"pixels": pixels, **self.previewed_classes(batch, outputs)}}

    def previewed_classes(self, batch: Batch, outputs: Tensor) -> dict[str, np.ndarray]:
        """The columns of a preview that say how its samples were classified."""
        confidence, prediction = outputs[:PREVIEW_COUNT].float().softmax(dim=1).max(dim=1)
        return {
            "label": batch["targets"][:PREVIEW_COUNT].cpu().numpy(),
            "prediction": prediction.cpu().numpy(),
            "confidence": confidence.cpu().numpy(),
        }

    def class_probabilities(self, models: Models, inputs: Tensor) -> Tensor:
        return as_heads(models["main"](inputs))[0].float().softmax(dim=1)

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        classes = self.schema.classes
        predictions = []
        for probabilities in as_heads(models["main"](inputs))[0].softmax(dim=1).numpy():
            top = np.argsort(-probabilities, kind="stable")[:TOP_CLASSES]
            row = (classes[top[0]], Rounded(probabilities[top[0]], 6))
            lines = [f"{probabilities[i]:.0%} {classes[i]}" for i in top]
            predictions.append(TaskPrediction([row], lines, probabilities=probabilities))
        return predictions

    def script_parts(self) -> ScriptParts:
        return ScriptParts(
            about="a classifier",
            loss="F.cross_entropy({outputs}, {targets}{arguments})",
            summed_loss='F.cross_entropy({outputs}, {targets}{arguments}, reduction="sum")',
            scores={
                "loss": Snippet('F.cross_entropy(logits, targets, reduction="none")', (IMPORT_F,)),
                "accuracy": Snippet("logits.argmax(dim=1) == targets"),
            },
        )
