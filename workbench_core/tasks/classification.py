"""Classification: cross-entropy, accuracy, and the batch with its predictions."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.data.batch import Batch
from workbench_core.errors import InputError
from workbench_core.tasks.base import Loss, Models, Phase, Tally, Task

PREVIEW_COUNT = 16
PREVIEW_SIDE = 96


class Classification(Task):
    def phases(self) -> tuple[Phase, ...]:
        return (Phase("loss", ("main",), self.loss),)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits, targets = models["main"](batch["inputs"]), batch["targets"]
        total = functional.cross_entropy(logits, targets, reduction="sum")
        logits = logits.detach()
        right = (logits.argmax(dim=1) == targets).sum()
        return Loss(total, len(targets), {"accuracy": Tally(right, len(targets))}, logits)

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
