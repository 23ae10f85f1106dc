"""Semantic segmentation: a class for each pixel."""

import numpy as np
import torch
from PIL import Image, ImageColor
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.framing import Placement
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.targets.masks import resize_mask
from workbench_core.backend.data.views import TargetView
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
    tallied,
)
from workbench_core.backend.tasks.cross_entropy import repeatable_cross_entropy
from workbench_core.backend.tasks.drawing import (
    COLOURS,
    batch_table,
    overlay_mask,
    side_by_side,
    to_pictures,
)
from workbench_core.backend.tasks.heads import check_map, conv_head
from workbench_core.backend.tasks.inspection import Comparison, Overlay, Results, SampleRanking
from workbench_core.backend.tasks.metrics import FromTotals, Metric
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.snippets import IMPORT_F, Helper, Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node
from workbench_core.spec.protocol.inference import Breakdown
from workbench_core.studies.evaluation.overlaps import score_overlaps

PREVIEW_COUNT = 6


def overlap_counts(predicted: Tensor, targets: Tensor, class_count: int) -> np.ndarray:
    """Three rows for each image: each class's pixels in the intersection, union and truth."""
    counts = []
    for found, true in zip(predicted.cpu().numpy(), targets.cpu().numpy(), strict=True):
        counted = true != IGNORED
        found, true = found[counted], true[counted]
        in_both = np.bincount(true[found == true], minlength=class_count)
        in_true = np.bincount(true, minlength=class_count)
        in_found = np.bincount(found, minlength=class_count)
        counts.append([in_both, in_true + in_found - in_both, in_true])
    return np.array(counts)


def mean_iou(counts: np.ndarray) -> np.ndarray:
    """For each image's rows, the mean IoU of the classes that occur or are predicted."""
    intersection, union = counts[:, 0], counts[:, 1]
    classes = np.count_nonzero(union, axis=1)
    return (intersection / np.maximum(union, 1)).sum(axis=1) / np.maximum(classes, 1)


def predicted_classes(logits: Tensor) -> Tensor:
    return logits.max(dim=1).indices  # On a CPU, this is several times as quick as argmax.


class Segmentation(Task):
    """Trains with cross-entropy over the pixels, and scores by mean intersection over union."""

    columns = ("mask", "classes")
    legend = "The true mask, and the predicted one."

    def loss_activation(self, model: str) -> str:
        return "softmax"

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
        predicted = predicted_classes(logits)
        pixels = (targets != IGNORED).sum(dim=(1, 2))
        losses = functional.cross_entropy(logits, targets, reduction="none")
        means: dict[str, Tensor | Tally] = {
            "loss": Tally(losses.sum(dim=(1, 2)), pixels),
            "pixel_accuracy": Tally((predicted == targets).sum(dim=(1, 2)), pixels),
            **self.objective.own_metrics(logits, targets),
        }
        return ValidationOutput(means, overlap_counts(predicted, targets, logits.shape[1]))

    def compute_metrics(self, raw: list[np.ndarray]) -> dict[str, Metric]:
        return {"miou": FromTotals(np.concatenate(raw), mean_iou)}

    def breakdown(self, results: Results) -> Breakdown:
        intersection, union, true = np.concatenate(results.raw).transpose(1, 0, 2)
        return score_overlaps(self.schema.classes, intersection, union, true, results.groups)

    def rank_samples(self, results: Results) -> SampleRanking:
        counts = np.concatenate(results.raw)
        has_pixels = counts.any(axis=(1, 2))  # All the pixels of an image may be ignored.
        scores = np.where(has_pixels, mean_iou(counts), np.nan)
        return SampleRanking("mIoU", scores, higher_is_better=True)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        true = batch["targets"][0].numpy()
        predicted = predicted_classes(models["main"](batch["inputs"]))[0].numpy()
        is_counted = true != IGNORED
        return Comparison(
            truth=", ".join(self._shares(true[is_counted])),
            prediction=", ".join(self._shares(predicted[is_counted])),
            true_overlay=_as_overlay(true),
            predicted_overlay=_as_overlay(predicted),
        )

    def _shares(self, pixels: np.ndarray) -> list[str]:
        """The share of the pixels that each class has, with the largest first."""
        fractions = np.bincount(pixels.ravel()) / pixels.size
        present = [i for i in np.argsort(-fractions, kind="stable") if fractions[i]]
        return [f"{fractions[i]:.0%} {self.schema.classes[i]}" for i in present]

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        images = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        predicted_masks = predicted_classes(outputs[:PREVIEW_COUNT]).cpu()
        true_masks = batch["targets"][:PREVIEW_COUNT].cpu()
        pictures = []
        for image, predicted, true in zip(images, predicted_masks, true_masks, strict=False):
            left = overlay_mask(image, true.numpy())
            right = overlay_mask(image, predicted.numpy())
            pictures.append(side_by_side(left, right))
        scores = mean_iou(overlap_counts(predicted_masks, true_masks, outputs.shape[1]))
        return batch_table(pictures, [f"mIoU {score:.2f}" for score in scores])

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        pictures = to_pictures(self.schema.unscaled(inputs))
        predictions = []
        for logits, picture, size in zip(models["main"](inputs), pictures, sizes, strict=True):
            _, height, width = logits.shape  # A user's own tensors may differ in size.
            placement = self.frame._replace(height=height, width=width).place(*size)
            mask = _mask_of_image(logits, placement)
            lines = self._shares(mask[placement.in_image])
            row = (self._mask_image(mask), "; ".join(lines))
            in_frame = placement.to_frame(mask, resize_mask, IGNORED)
            drawn = overlay_mask(picture, in_frame)
            predictions.append(TaskPrediction([row], lines, drawn, overlay=_as_overlay(in_frame)))
        return predictions

    def script_parts(self) -> ScriptParts:
        function = "F.cross_entropy"
        imports: tuple[str, ...] = (IMPORT_F,)
        helpers: tuple[Helper, ...] = ()
        if has_trait(self.experiment.tricks, Trait.ONLY_DETERMINISTIC_KERNELS):
            function, imports, helpers = "repeatable_cross_entropy", (), (repeatable_cross_entropy,)
        return ScriptParts(
            about="a segmentation model",
            loss=function + "({outputs}, {targets}{arguments})",
            summed_loss=function + '({outputs}, {targets}{arguments}, reduction="sum")',
            loss_function=function,
            loss_imports=imports,
            loss_helpers=helpers,
            weight="({batch}[1] >= 0).sum().clamp(min=1)",
            labels="masks = {batch}[1]\nlabels = masks[masks >= 0]",
            scores={
                "loss": Snippet(f"{function}(logits, targets) * len(inputs)", imports, helpers)
            },
        )

    def _metrics(self, logits: Tensor, targets: Tensor) -> dict[str, Tally]:
        accuracy = Tally((predicted_classes(logits) == targets).sum(), (targets != IGNORED).sum())
        return {"pixel_accuracy": accuracy, **tallied(self.objective.own_metrics(logits, targets))}

    def _mask_image(self, mask: np.ndarray) -> Image.Image:
        """The mask as an image, in which each class has its value or colour from training."""
        if "mask_colours" in self.schema.details:
            return _in_colours(mask, self.schema.details["mask_colours"])
        return _in_values(mask, self.schema.details["mask_values"])


def _as_overlay(mask: np.ndarray) -> Overlay:
    return Overlay(TargetView(mask=mask), mask.shape)


def _in_colours(mask: np.ndarray, colours: list[str]) -> Image.Image:
    """Pixels that the model did not see are transparent."""
    table = np.zeros((len(colours) + 1, 4), np.uint8)
    for label, colour in enumerate(colours):
        if colour != "transparent":
            table[label] = ImageColor.getcolor(colour, "RGBA")
    pixels = table[np.where(mask == IGNORED, len(colours), mask)]
    return Image.fromarray(pixels[..., :3] if pixels[..., 3].all() else pixels)


def _in_values(mask: np.ndarray, values: list[int]) -> Image.Image:
    """Pixels that the model did not see have the largest value that is no class's, such as 255."""
    largest = 255 if max(values) <= 255 and len(values) <= 255 else 65_535
    unseen = next(value for value in range(largest, -1, -1) if value not in values)
    pixels = np.array([*values, unseen])[np.where(mask == IGNORED, len(values), mask)]
    if largest > 255:
        return Image.fromarray(pixels.astype(np.uint16))
    palette = np.zeros((256, 3), np.uint8)
    palette[values[1:]] = COLOURS[np.arange(len(values) - 1) % len(COLOURS)]
    image = Image.fromarray(pixels.astype(np.uint8))
    image.putpalette(palette.tobytes())
    return image


def _mask_of_image(logits: Tensor, placement: Placement) -> np.ndarray:
    """The class of each pixel of the whole image. What a crop has cut away is `IGNORED`."""
    mask = np.full(placement.image_size, IGNORED, np.int16)
    rows, columns = placement.in_frame
    seen = mask[placement.in_image]
    seen[:] = _mask_at_size(logits[:, rows, columns], seen.shape)
    return mask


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
