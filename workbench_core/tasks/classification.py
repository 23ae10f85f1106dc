"""Classification: cross-entropy, accuracy, and the batch with its predictions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.data.batch import Batch
from workbench_core.errors import InputError
from workbench_core.experiment.nodes import Node
from workbench_core.tasks.base import Loss, Models, Phase, Tally, Task

PREVIEW_COUNT = 16
PREVIEW_SIDE = 96


def _heads(output: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Of several outputs, each learns the classes, and the first is the prediction."""
    return output if isinstance(output, tuple) else (output,)


class Classification(Task):
    def phases(self) -> tuple[Phase, ...]:
        return (Phase("loss", ("main",), self.loss),)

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

    def evaluate(self, models: Models, batch: Batch) -> dict[str, Tally]:
        logits, targets = _heads(models["main"](batch["inputs"]))[0], batch["targets"]
        total = functional.cross_entropy(logits, targets, reduction="sum")
        return {"loss": Tally(total, len(targets)), **self._metrics(logits, targets)}

    def _summed(self, logits: Tensor, goal: Tensor) -> Tensor:
        wanted = self.objective
        if wanted.loss is not None:
            return wanted.loss(logits, goal).sum()
        return functional.cross_entropy(
            logits, goal, wanted.class_weights, reduction="sum", label_smoothing=wanted.smoothing
        )

    def _metrics(self, logits: Tensor, targets: Tensor) -> dict[str, Tally]:
        values = {"accuracy": logits.argmax(dim=1) == targets}
        values |= {name: metric(logits, targets) for name, metric in self.objective.metrics.items()}
        return {name: Tally(each.sum(), len(targets)) for name, each in values.items()}

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        classes = self.corpus.classes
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

    def head_for(self, shape: tuple[int, ...], last: Node) -> dict[str, Any] | None:
        if last.op == "linear" and len(shape) == 1:
            return {"title": "Set out_features to classes", "set": {"out_features": "classes"}}
        layers = [{"op": "flatten"}] * (len(shape) != 1) + [{"op": "linear", "id": "head"}]
        where = {"insert": layers, "place": 0} if last.op == "output" else {"append": layers}
        return {"title": "Add a linear head", **where}

    def preview(self, batch: Batch, outputs: Tensor) -> dict[str, np.ndarray]:
        inputs = batch["inputs"][:PREVIEW_COUNT].float()
        if inputs.ndim != 4:
            return {}
        if self.recipe.scaling is not None:
            mean, std = (inputs.new_tensor(v).view(-1, 1, 1) for v in self.recipe.scaling)
            inputs = inputs * std + mean
        if (scale := PREVIEW_SIDE / max(inputs.shape[2:])) < 1:
            size = [max(1, round(side * scale)) for side in inputs.shape[2:]]
            inputs = functional.interpolate(inputs, size, mode="area")
        confidence, prediction = outputs[:PREVIEW_COUNT].float().softmax(dim=1).max(dim=1)
        columns = {
            "pixels": (inputs * 255).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1),
            "label": batch["targets"][:PREVIEW_COUNT],
            "prediction": prediction,
            "confidence": confidence,
        }
        return {name: column.cpu().contiguous().numpy() for name, column in columns.items()}
