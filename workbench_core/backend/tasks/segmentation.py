"""Semantic segmentation: a class for each pixel, scored by mean intersection over union."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import IGNORED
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
from workbench_core.backend.tasks.drawing import (
    COLOURS,
    captioned,
    side_by_side,
    tinted,
    to_pictures,
)
from workbench_core.backend.tasks.heads import check_map, conv_head
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.nodes import Node

PREVIEW_COUNT = 6


def overlaps(guesses: Tensor, targets: Tensor, classes: int) -> np.ndarray:
    """Each class's pixels in the intersection, and in the union."""
    counted = targets != IGNORED
    guesses, targets = guesses[counted].cpu(), targets[counted].cpu()
    both, true, guessed = (
        each.bincount(minlength=classes).numpy()
        for each in (targets[guesses == targets], targets, guesses)
    )
    return np.stack([both, true + guessed - both])


def mean_iou(counts: np.ndarray) -> float:
    """Over the classes that were there or were guessed."""
    both, either = counts[:, counts[1] > 0]
    return float((both / either).mean()) if len(both) else 0.0


def best_of(logits: Tensor) -> Tensor:
    return logits.max(dim=1).indices  # Several times as quick as argmax, on a CPU.


class Segmentation(Task):
    columns = ("mask", "classes")
    legend = "The true mask, and the predicted one."

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        check_map(shape, (len(self.schema.classes), *self.schema.shape[1:]), "model")

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        return conv_head(shape, self.schema.shape)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits, targets, wanted = models["main"](batch["inputs"]), batch["targets"], self.objective
        metrics = self._metrics(logits.detach(), targets)
        if wanted.loss is not None:
            return Loss(wanted.loss(logits, targets).sum(), len(targets), metrics, logits.detach())
        counted = targets != IGNORED
        if wanted.class_weights is not None:
            counted = counted * wanted.class_weights[targets.clamp(min=0)]
        # For each pixel of an image, so that the sum stays in fp16's range once it is scaled.
        pixels = targets[0].numel()
        total = wanted.cross_entropy(logits, targets)
        return Loss(total / pixels, counted.sum() / pixels, metrics, logits.detach())

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits, targets = models["main"](batch["inputs"]), batch["targets"]
        total = functional.cross_entropy(logits, targets, reduction="sum")
        tallies = {"loss": Tally(total, (targets != IGNORED).sum())} | self._metrics(
            logits, targets
        )
        return ValidationOutput(tallies, overlaps(best_of(logits), targets, logits.shape[1]))

    def compute_metrics(self, findings: list[np.ndarray]) -> dict[str, float]:
        return {"miou": mean_iou(np.sum(findings, axis=0))}

    def preview(self, models: Models, batch: Batch, outputs: Tensor) -> Tables:
        guesses, targets = best_of(outputs[:PREVIEW_COUNT]).cpu(), batch["targets"].cpu()
        given = to_pictures(self.schema.unscaled(batch["inputs"][:PREVIEW_COUNT]))
        pictures, captions = [], []
        for picture, guess, target in zip(given, guesses, targets, strict=False):
            pictures.append(
                side_by_side(*(tinted(picture, each.numpy()) for each in (target, guess)))
            )
            captions.append(f"mIoU {mean_iou(overlaps(guess, target, outputs.shape[1])):.2f}")
        return captioned(pictures, captions)

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        pictures, answers = to_pictures(self.schema.unscaled(inputs)), []
        for logits, picture, size in zip(models["main"](inputs), pictures, sizes, strict=True):
            guess = _enlarged(logits, size)
            shares = np.bincount(guess.ravel()) / guess.size
            found = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
            lines = [f"{shares[i]:.0%} {self.schema.classes[i]}" for i in found]
            answers.append(
                Answer([(self._file(guess), "; ".join(lines))], lines, tinted(picture, guess))
            )
        return answers

    def script_parts(self) -> ScriptParts:
        counted = "data.batch(samples{epoch})[1]"
        weight = f"({counted} >= 0).sum().clamp(min=1)"
        if "class_weights" in self.experiment.tricks:
            weight = f"class_weights[(every := {counted})[every >= 0]].sum() or 1"
        mean = "F.cross_entropy(logits, targets{})"
        summed = 'F.cross_entropy(logits, targets{}, reduction="sum")'
        scores = {"loss": f"{mean.format('')} * len(inputs)"}
        return ScriptParts("a segmentation model", mean, summed, weight=weight, scores=scores)

    def _metrics(self, logits: Tensor, targets: Tensor) -> dict[str, Tally]:
        right = Tally((best_of(logits) == targets).sum(), (targets != IGNORED).sum())
        return {"pixel_accuracy": right, **self.objective.own_metrics(logits, targets)}

    def _file(self, guess: np.ndarray) -> Image.Image:
        """With the values that the training masks had."""
        values = self.schema.details["mask_values"]
        if max(values) > 255:
            return Image.fromarray(np.array(values, np.uint16)[guess])
        palette = np.zeros((256, 3), np.uint8)
        palette[values[1:]] = COLOURS[np.arange(len(values) - 1) % len(COLOURS)]
        (image := Image.fromarray(np.array(values, np.uint8)[guess])).putpalette(palette.tobytes())
        return image


def _enlarged(logits: Tensor, size: tuple[int, ...]) -> np.ndarray:
    """Class by class: all at once, at a photograph's size, might not fit."""
    best, guess = torch.full(size, -torch.inf), torch.zeros(size, dtype=torch.int16)
    for label in best_of(logits[None]).unique().tolist():
        scores = functional.interpolate(logits[None, None, label], size, mode="bilinear")[0, 0]
        guess[scores > best] = label
        best = best.maximum(scores)
    return guess.numpy()
