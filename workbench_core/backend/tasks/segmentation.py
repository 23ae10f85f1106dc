"""Semantic segmentation: a class for each pixel."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.drawing import (
    COLOURS,
    batch_table,
    overlay_mask,
    side_by_side,
    to_pictures,
)
from workbench_core.backend.tasks.heads import check_map, conv_head
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 6


def overlap_counts(predicted: Tensor, targets: Tensor, class_count: int) -> np.ndarray:
    """Two rows: each class's pixels in the intersection, and its pixels in the union."""
    counted = targets != IGNORED
    predicted = predicted[counted].cpu()
    targets = targets[counted].cpu()
    in_both = targets[predicted == targets].bincount(minlength=class_count).numpy()
    in_targets = targets.bincount(minlength=class_count).numpy()
    in_predicted = predicted.bincount(minlength=class_count).numpy()
    return np.stack([in_both, in_targets + in_predicted - in_both])


def mean_iou(counts: np.ndarray) -> float:
    """The mean intersection over union, of the classes that occur or are predicted."""
    intersection, union = counts[:, counts[1] > 0]
    return float((intersection / union).mean()) if len(union) else 0.0


def predicted_classes(logits: Tensor) -> Tensor:
    return logits.max(dim=1).indices  # On a CPU, this is several times as quick as argmax.


class Segmentation(Task):
    """Trains with cross-entropy over the pixels, and scores by mean intersection over union."""

    columns = ("mask", "classes")
    legend = "The true mask, and the predicted one."

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_map(shape, (len(self.schema.classes), *self.schema.shape[1:]), "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return conv_head(shape, self.schema.shape)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits = models["main"](batch["inputs"])
        targets = batch["targets"]
        metrics = self._metrics(logits.detach(), targets)
        if self.objective.loss is not None:
            total = self.objective.loss(logits, targets).sum()
            return Loss(total, len(targets), metrics, logits.detach())
        pixel_weights = targets != IGNORED
        if self.objective.class_weights is not None:
            pixel_weights = pixel_weights * self.objective.class_weights[targets.clamp(min=0)]
        total = self.objective.cross_entropy(logits, targets)
        # Dividing both by an image's pixels keeps the sum in fp16's range once it is scaled.
        pixels = targets[0].numel()
        return Loss(total / pixels, pixel_weights.sum() / pixels, metrics, logits.detach())

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits = models["main"](batch["inputs"])
        targets = batch["targets"]
        total = functional.cross_entropy(logits, targets, reduction="sum")
        loss = Tally(total, (targets != IGNORED).sum())
        counts = overlap_counts(predicted_classes(logits), targets, logits.shape[1])
        return ValidationOutput({"loss": loss, **self._metrics(logits, targets)}, counts)

    def compute_metrics(self, raw: list[np.ndarray]) -> dict[str, float]:
        return {"miou": mean_iou(np.sum(raw, axis=0))}

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        images = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        predicted_masks = predicted_classes(outputs[:PREVIEW_COUNT]).cpu()
        true_masks = batch["targets"][:PREVIEW_COUNT].cpu()
        pictures = []
        captions = []
        for image, predicted, true in zip(images, predicted_masks, true_masks, strict=False):
            left = overlay_mask(image, true.numpy())
            right = overlay_mask(image, predicted.numpy())
            pictures.append(side_by_side(left, right))
            score = mean_iou(overlap_counts(predicted, true, outputs.shape[1]))
            captions.append(f"mIoU {score:.2f}")
        return batch_table(pictures, captions)

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        pictures = to_pictures(self.schema.unscaled(inputs))
        predictions = []
        for logits, picture, size in zip(models["main"](inputs), pictures, sizes, strict=True):
            mask = _mask_at_size(logits, size)
            fractions = np.bincount(mask.ravel()) / mask.size
            present = [i for i in np.argsort(-fractions, kind="stable") if fractions[i]]
            lines = [f"{fractions[i]:.0%} {self.schema.classes[i]}" for i in present]
            row = (self._mask_image(mask), "; ".join(lines))
            predictions.append(TaskPrediction([row], lines, overlay_mask(picture, mask)))
        return predictions

    def script_parts(self) -> ScriptParts:
        return ScriptParts(
            about="a segmentation model",
            loss="F.cross_entropy({outputs}, {targets}{arguments})",
            summed_loss='F.cross_entropy({outputs}, {targets}{arguments}, reduction="sum")',
            weight="({batch}[1] >= 0).sum().clamp(min=1)",
            labels="masks = {batch}[1]\nlabels = masks[masks >= 0]",
            scores={"loss": Snippet("F.cross_entropy(logits, targets) * len(inputs)", (IMPORT_F,))},
        )

    def _metrics(self, logits: Tensor, targets: Tensor) -> dict[str, Tally]:
        accuracy = Tally((predicted_classes(logits) == targets).sum(), (targets != IGNORED).sum())
        return {"pixel_accuracy": accuracy, **self.objective.own_metrics(logits, targets)}

    def _mask_image(self, mask: np.ndarray) -> Image.Image:
        """The mask as an image, in which each class has the value that it had in training."""
        values = self.schema.details["mask_values"]
        if max(values) > 255:
            return Image.fromarray(np.array(values, np.uint16)[mask])
        palette = np.zeros((256, 3), np.uint8)
        palette[values[1:]] = COLOURS[np.arange(len(values) - 1) % len(COLOURS)]
        image = Image.fromarray(np.array(values, np.uint8)[mask])
        image.putpalette(palette.tobytes())
        return image


def _mask_at_size(logits: Tensor, size: tuple[int, ...]) -> np.ndarray:
    """Each pixel's class, once one image's logits are resized to `size`.

    It resizes one class at a time, since all of them at a photograph's size might not fit.
    """
    best_scores = torch.full(size, -torch.inf)
    mask = torch.zeros(size, dtype=torch.int16)
    for label in predicted_classes(logits[None]).unique().tolist():
        scores = functional.interpolate(logits[None, None, label], size, mode="bilinear")[0, 0]
        mask[scores > best_scores] = label
        best_scores = best_scores.maximum(scores)
    return mask.numpy()
