"""Detection with torchvision's models, which return losses in training and boxes otherwise."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.objects import Objects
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
from workbench_core.backend.tasks.coco_scores import average_precision
from workbench_core.backend.tasks.drawing import captioned, outlined, side_by_side, to_pictures
from workbench_core.errors import InputError

PREVIEW_COUNT, SURE = 6, 0.5
"""Pictures show what is found with at least that confidence."""
LISTED = 0.05
"""The least confidence that `predict` lists."""
Found = dict[str, Tensor]


@contextmanager
def giving_losses(detector: nn.Module, losses: bool = True) -> Iterator[nn.Module]:
    """Switches what it returns, while its norms and its dropout stay as in evaluation."""
    modes = {layer: layer.training for layer in detector.modules()}
    for layer in modes:
        layer.training = losses and next(layer.children(), None) is not None
    try:
        yield detector
    finally:
        for layer, training in modes.items():
            layer.training = training


def held_out_loss(detector: nn.Module, inputs: Tensor, targets: list[Found]) -> Tensor:
    with giving_losses(detector):
        return torch.stack(list(detector(inputs, targets).values())).sum() * len(inputs)


class Detection(Task):
    columns: tuple[str, ...] = ("label", "confidence", "x", "y", "width", "height")
    own_hooks = ()
    legend = "The true objects, and those found."
    untraceable = "how many boxes it finds depends on each image, and a traced program fixes that"

    def outputs(self, model: str) -> int:
        if self.schema.scaling is not None:
            raise InputError(
                "Detectors normalise images themselves. Take 'normalise' out of data.augment.",
                "data.augment",
            )
        return len(self.schema.classes) + 1  # 0 is the background.

    def sizes(self) -> dict[str, int]:
        return {"num_classes": self.outputs("main"), "side": max(self.schema.shape[1:])}

    def example(self, model: str) -> tuple[Any, ...]:
        _, height, width = self.schema.shape
        target = {
            "boxes": torch.tensor([[0.0, 0.0, width / 2, height / 2]]),
            "labels": torch.ones(1, dtype=torch.long),
            "masks": torch.ones(1, height, width, dtype=torch.uint8),
        }
        return super().example(model)[0].sigmoid(), [target, target]

    def loss(self, models: Models, batch: Batch) -> Loss:
        parts, count = models["main"](batch["inputs"], batch["targets"]), len(batch["inputs"])
        return Loss(reduce(torch.add, parts.values()) * count, count)

    def warnings(self) -> list[str]:
        parted = {"accumulation", "ddp"} & set(self.experiment.tricks)
        warning = (
            "A detector divides its loss by the objects of each micro-batch, so several of "
            "them come near one large batch, but do not equal it."
        )
        return [warning] * bool(parted)

    def validation_step(self, models: Mapping[str, nn.Module], batch: Batch) -> ValidationOutput:
        objects = self.dataset.targets
        assert isinstance(objects, Objects)
        inputs, samples = batch["inputs"], batch["samples"].tolist()
        with giving_losses(models["main"], False) as detector:
            outputs = detector(inputs)
        results = [
            each | {"image_id": index}
            for index, found in zip(samples, outputs, strict=True)
            for each in self.results(
                found, objects.scenes[index].height, objects.scenes[index].width
            )
        ]
        loss = Tally(held_out_loss(models["main"], inputs, batch["targets"]), len(inputs))
        return ValidationOutput({"loss": loss}, (samples, results))

    def results(self, found: Found, height: int, width: int) -> list[dict[str, Any]]:
        """As COCO has them, for an image of that size."""
        _, tall, wide = self.schema.shape
        boxes = found["boxes"].cpu().double().numpy() * ([width / wide, height / tall] * 2)
        boxes[:, 2:] -= boxes[:, :2]
        return [
            {"bbox": box, "category_id": label, "score": score}
            for box, label, score in zip(
                boxes.tolist(), found["labels"].tolist(), found["scores"].tolist(), strict=True
            )
        ]

    def compute_metrics(self, findings: list[Any]) -> dict[str, float]:
        return dict(zip(("map", "map50"), self.precision(findings, "bbox"), strict=True))

    def precision(self, findings: list[Any], kind: str) -> tuple[float, float]:
        objects = self.dataset.targets
        assert isinstance(objects, Objects)
        scenes = {index: objects.scenes[index] for samples, _ in findings for index in samples}
        results = [each for _, found in findings for each in found]
        return average_precision(scenes, results, len(self.schema.classes), kind)

    def preview(self, models: Models, batch: Batch, outputs: None) -> Tables:
        inputs = batch["inputs"][:PREVIEW_COUNT]
        sure = [_above(found, SURE) for found in models["main"](inputs)]
        pictures = [
            side_by_side(self.drawn(picture, true), self.drawn(picture, found))
            for picture, true, found in zip(
                to_pictures(inputs), batch["targets"], sure, strict=False
            )
        ]
        return captioned(pictures, [", ".join(self._counted(found)) for found in sure])

    def drawn(self, picture: np.ndarray, found: Found) -> np.ndarray:
        _, height, width = self.schema.shape
        shares = found["boxes"].float().cpu().numpy() / ([width, height] * 2)
        return outlined(picture, np.nan_to_num(shares), found["labels"].cpu().numpy())

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        answers, pictures = [], to_pictures(inputs, 192)
        for found, picture, size in zip(models["main"](inputs), pictures, sizes, strict=True):
            rows = [self.row(each) for each in self.results(_above(found, LISTED), *size)]
            sure, nothing = _above(found, SURE), [("",) * len(self.columns)]
            answers.append(Answer(rows or nothing, self._counted(sure), self.drawn(picture, sure)))
        return answers

    def row(self, result: dict[str, Any]) -> tuple[Any, ...]:
        label = self.schema.classes[result["category_id"] - 1]
        return label, f"{result['score']:.6f}", *(f"{value:.2f}" for value in result["bbox"])

    def script_parts(self) -> ScriptParts:
        mean = "sum(logits.values()){}"
        return ScriptParts(
            "a detector",
            mean,
            f"{mean} * len(inputs)",
            forward="{}(inputs, targets)",
            scores={"loss": "held_out_loss(model, inputs, targets)"},
            outputs="parts",
        )

    def _counted(self, found: Found) -> list[str]:
        names = Counter(self.schema.classes[label - 1] for label in found["labels"].tolist())
        return [f"{count} {name}" for name, count in names.most_common()] or ["Nothing sure"]


def _above(found: Found, least: float) -> Found:
    return {key: values[found["scores"] >= least] for key, values in found.items()}
