"""Classification: cross-entropy, accuracy, and the batch with its predictions."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.tasks.base import (
    Answer,
    Loss,
    Models,
    ScriptParts,
    Tables,
    Tally,
    Task,
    ValidationOutput,
)
from workbench_core.backend.tasks.drawing import to_pictures
from workbench_core.backend.tasks.heads import linear_head
from workbench_core.errors import InputError
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 16
GUESSES = 5


def _heads(output: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Of several outputs, each learns the classes, and the first is the prediction."""
    return output if isinstance(output, tuple) else (output,)


class Classification(Task):
    columns = ("label", "confidence")
    accepts_several_outputs = True

    def loss(self, models: Models, batch: Batch) -> Loss:
        """A mixed batch has `soft_targets`, and `targets` are then its dominant classes."""
        heads, targets = _heads(models["main"](batch["inputs"])), batch["targets"]
        goal = batch["soft_targets" if "soft_targets" in batch else "targets"]
        logits, weights = heads[0], self.objective.class_weights
        total = self._summed(logits, goal)
        if heads[1:]:
            total = sum((self._summed(head, goal) for head in heads[1:]), total) / len(heads)
        weight: Tensor | int = len(targets)
        if weights is not None:
            weight = (weights[targets] if goal is targets else goal * weights).sum()
        logits = logits.detach()
        return Loss(total, weight, self._metrics(logits, targets), logits)

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits, targets = _heads(models["main"](batch["inputs"]))[0], batch["targets"]
        total = functional.cross_entropy(logits, targets, reduction="sum")
        return ValidationOutput(
            {"loss": Tally(total, len(targets)), **self._metrics(logits, targets)}
        )

    def _summed(self, logits: Tensor, goal: Tensor) -> Tensor:
        own = self.objective.loss
        return own(logits, goal).sum() if own else self.objective.cross_entropy(logits, goal)

    def _metrics(self, logits: Tensor, targets: Tensor) -> dict[str, Tally]:
        right = Tally((logits.argmax(dim=1) == targets).sum(), len(targets))
        return {"accuracy": right, **self.objective.own_metrics(logits, targets)}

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
        if batch["inputs"].ndim != 4:
            return {}
        confidence, prediction = outputs[:PREVIEW_COUNT].float().softmax(dim=1).max(dim=1)
        columns = {
            "label": batch["targets"][:PREVIEW_COUNT],
            "prediction": prediction,
            "confidence": confidence,
        }
        pixels = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        return {"batch": {"pixels": pixels} | {k: v.cpu().numpy() for k, v in columns.items()}}

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        classes, answers = self.schema.classes, []
        for shares in _heads(models["main"](inputs))[0].softmax(dim=1).numpy():
            top = np.argsort(-shares, kind="stable")[:GUESSES]
            lines = [f"{shares[i]:.0%} {classes[i]}" for i in top]
            answers.append(Answer([(classes[top[0]], f"{shares[top[0]]:.6f}")], lines))
        return answers

    def script_parts(self) -> ScriptParts:
        scores = {
            "loss": 'F.cross_entropy(logits, targets, reduction="none")',
            "accuracy": "logits.argmax(dim=1) == targets",
        }
        summed = 'F.cross_entropy(logits, targets{}, reduction="sum")'
        return ScriptParts(
            "a classifier", "F.cross_entropy(logits, targets{})", summed, scores=scores
        )
