"""Detection with torchvision's models, which return losses in training and boxes otherwise."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.framing import Placement
from workbench_core.backend.data.targets.objects import Objects
from workbench_core.backend.data.views import TargetView
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.cells import Rounded
from workbench_core.backend.tasks.coco_scores import (
    CocoResult,
    IouType,
    MeanAveragePrecision,
    average_precisions,
)
from workbench_core.backend.tasks.drawing import (
    PREVIEW_SIDE,
    batch_table,
    draw_boxes,
    resize_by_area,
    side_by_side,
    to_pictures,
)
from workbench_core.backend.tasks.inspection import Comparison, Overlay, Results, SampleRanking
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.protocol.inference import Bounds, Breakdown, BreakdownRow
from workbench_core.spec.protocol.samples import Box

PREVIEW_COUNT = 6
PREDICTION_SIDE = 192
"""The longest side of a prediction's picture."""
MIN_SCORE_DRAWN = 0.5
"""The confidence that an object needs to appear in a picture."""
MIN_SCORE_LISTED = 0.05
"""The confidence that an object needs to appear in the table of predictions."""

Detections = dict[str, Tensor]
"""The objects of one image as torchvision has them: `boxes`, `labels`, `scores` and `masks`."""


class BatchResults(NamedTuple):
    """The samples of one validation batch, and the objects that were detected in them."""

    samples: list[int]
    results: list[CocoResult]


@contextmanager
def returning_losses(detector: nn.Module, losses: bool = True) -> Iterator[nn.Module]:
    """Makes a detector return its losses, or else its boxes. Norms and dropout are in eval mode."""
    modes = {layer: layer.training for layer in detector.modules()}
    for layer in modes:
        has_children = next(layer.children(), None) is not None
        layer.training = losses and has_children
    try:
        yield detector
    finally:
        for layer, training in modes.items():
            layer.training = training


def validation_loss(detector: nn.Module, inputs: Tensor, targets: list[Detections]) -> Tensor:
    """The detector's loss, summed over the batch."""
    with returning_losses(detector):
        return torch.stack(list(detector(inputs, targets).values())).sum() * len(inputs)


class Detection(Task):
    """Finds a box and a class for each object. The detector computes its own loss."""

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
        return len(self.schema.classes) + 1  # Class 0 is the background.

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
        parts = models["main"](batch["inputs"], batch["targets"])
        count = len(batch["inputs"])
        return Loss(reduce(torch.add, parts.values()) * count, count)

    def warnings(self) -> list[str]:
        tricks = self.experiment.tricks
        if has_trait(tricks, Trait.SPLITS_STEP) or has_trait(tricks, Trait.STARTS_RANKS):
            return [
                "A detector divides its loss by the objects of each micro-batch, so several of "
                "them come near one large batch, but do not equal it."
            ]
        return []

    def validation_step(self, models: Mapping[str, nn.Module], batch: Batch) -> ValidationOutput:
        inputs = batch["inputs"]
        samples = batch["samples"].tolist()
        with returning_losses(models["main"], False) as detector:
            outputs = detector(inputs)
        results = []
        for index, detections in zip(samples, outputs, strict=True):
            placement = self._objects.placement(index)
            for result in self.coco_results(_on_image(detections, placement), placement):
                result["image_id"] = index
                results.append(result)
        loss = Tally(validation_loss(models["main"], inputs, batch["targets"]), len(inputs))
        return ValidationOutput({"loss": loss}, BatchResults(samples, results))

    def coco_results(self, detections: Detections, placement: Placement) -> list[CocoResult]:
        """One image's detections in COCO's format, in the pixels of the image itself."""
        boxes = placement.boxes_to_image(detections["boxes"].cpu().double().numpy())
        boxes[:, 2:] -= boxes[:, :2]
        labels = detections["labels"].tolist()
        scores = detections["scores"].tolist()
        return [
            {"bbox": box, "category_id": label, "score": score}
            for box, label, score in zip(boxes.tolist(), labels, scores, strict=True)
        ]

    def compute_metrics(self, raw: list[BatchResults]) -> dict[str, Metric]:
        overall, at_half = self.mean_average_precision(raw, "bbox")
        return {"map": overall, "map50": at_half}

    def mean_average_precision(
        self, raw: list[BatchResults], iou_type: IouType
    ) -> tuple[Metric, Metric]:
        """The mAP over IoUs from 0.5 to 0.95, and the mAP at 0.5."""
        scenes = {index: self._objects.scenes[index] for batch in raw for index in batch.samples}
        results = [result for batch in raw for result in batch.results]
        return average_precisions(scenes, results, len(self.schema.classes), iou_type)

    def breakdown(self, results: Results) -> Breakdown:
        """Each mAP, such as `mask_map50`, gives a column of APs, such as `mask_ap50`."""
        titles = {}
        columns = {}
        for name, metric in results.metrics.items():
            if isinstance(metric, MeanAveragePrecision):
                key = name.replace("map", "ap")
                titles[key] = metric_title(name).replace("mAP", "AP")
                columns[key] = metric.by_class(results.groups)
        rows = []
        for label, name in enumerate(self.schema.classes):
            scores: dict[str, float | None] = dict.fromkeys(titles)
            intervals = dict.fromkeys(titles, Bounds(low=None, high=None))
            objects = 0
            for key, column in columns.items():
                if label in column:
                    scores[key], intervals[key], objects = column[label]
            rows.append(
                BreakdownRow(name=name, scores=scores, intervals=intervals, support=objects)
            )
        return Breakdown(noun="Class", titles=titles, counted="Objects", rows=rows)

    def rank_samples(self, results: Results) -> SampleRanking:
        metric = results.metrics[self.entry.main_metric.removeprefix("val/")]
        assert isinstance(metric, MeanAveragePrecision)
        mistakes = metric.mistakes(len(results.samples), MIN_SCORE_DRAWN)
        return SampleRanking("Mistakes", mistakes, higher_is_better=False)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        image, objects = batch["inputs"][0], batch["targets"][0]
        (found,) = models["main"](batch["inputs"])
        placement = self._objects.placement(index)
        confident = _at_least(_on_image(found, placement), MIN_SCORE_DRAWN)
        return Comparison(
            truth=", ".join(self._describe(objects, "No object")),
            prediction=", ".join(self._describe(confident)),
            true_overlay=self._overlay(objects, image),
            predicted_overlay=self._overlay(confident, image),
        )

    def _overlay(self, detections: Detections, image: Tensor) -> Overlay:
        confidences = detections["scores"].tolist() if "scores" in detections else []
        return Overlay(self.view(detections), tuple(image.shape[1:]), confidences)

    def view(self, detections: Detections) -> TargetView:
        """One image's objects, for the window to draw."""
        labels, corners = detections["labels"].tolist(), detections["boxes"].tolist()
        boxes = [
            Box(class_index=label - 1, left=left, top=top, right=right, bottom=bottom)
            for label, (left, top, right, bottom) in zip(labels, corners, strict=True)
        ]
        return TargetView(boxes=boxes)

    def explain_scores(self) -> list[str]:
        return [
            "An image's mistakes are its missed objects and its false detections, at an IoU of "
            f"0.5 and a confidence of at least {MIN_SCORE_DRAWN}."
        ]

    def preview(self, models: Models, batch: Batch, outputs: None) -> Tables:
        inputs = batch["inputs"][:PREVIEW_COUNT]
        targets = batch["targets"][:PREVIEW_COUNT]
        pictures = []
        captions = []
        for image, objects, found in zip(inputs, targets, models["main"](inputs), strict=True):
            picture = self._picture(image, PREVIEW_SIDE)
            truth = self._in_frame(objects, image)
            confident = self._in_frame(_at_least(found, MIN_SCORE_DRAWN), image)
            pictures.append(side_by_side(self.draw(picture, truth), self.draw(picture, confident)))
            captions.append(", ".join(self._describe(confident)))
        return batch_table(pictures, captions)

    def _picture(self, image: Tensor, longest_side: int) -> np.ndarray:
        """A user's own images may differ in size. All are shown at the commonest one."""
        images = self.schema.unscaled(image[None])
        if image.shape != self.schema.shape:
            images = resize_by_area(images, self.schema.shape[1:])
        return to_pictures(images, longest_side)[0]

    def _in_frame(self, detections: Detections, image: Tensor) -> Detections:
        """The objects of an image, moved to where `_picture` shows them."""
        _, height, width = self.schema.shape
        boxes = detections["boxes"]
        scale = boxes.new_tensor([width / image.shape[2], height / image.shape[1]] * 2)
        return detections | {"boxes": boxes * scale}

    def draw(self, picture: np.ndarray, detections: Detections) -> np.ndarray:
        """A copy of the picture with the objects drawn on it."""
        _, height, width = self.schema.shape
        boxes = detections["boxes"].float().cpu().numpy() / [width, height, width, height]
        return draw_boxes(picture, np.nan_to_num(boxes), detections["labels"].cpu().numpy())

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        frame = self.frame._replace(height=inputs.shape[2], width=inputs.shape[3])
        predictions = []
        for found, image, size in zip(models["main"](inputs), inputs, sizes, strict=True):
            placement = frame.place(*size)
            detections = _on_image(found, placement)
            listed = self.coco_results(_at_least(detections, MIN_SCORE_LISTED), placement)
            rows = [self.row(result) for result in listed]
            if not rows:  # An image without objects still appears in the table.
                rows.append(tuple("" for _ in self.columns))
            confident = _at_least(detections, MIN_SCORE_DRAWN)
            caption = self._describe(confident)
            picture = self._picture(image, PREDICTION_SIDE)
            picture = self.draw(picture, self._in_frame(confident, image))
            overlay = self._overlay(confident, image)
            predictions.append(TaskPrediction(rows, caption, picture, overlay=overlay))
        return predictions

    def row(self, result: CocoResult) -> tuple[object, ...]:
        """One object's cells in the table of predictions."""
        label = self.schema.classes[result["category_id"] - 1]
        return label, Rounded(result["score"], 6), *(Rounded(value, 2) for value in result["bbox"])

    def script_parts(self) -> ScriptParts:
        score = Snippet("validation_loss(model, inputs, targets)", helpers=(validation_loss,))
        return ScriptParts(
            about="a detector",
            outputs="parts",
            forward="{model}(inputs, targets)",
            loss="sum({outputs}.values())",
            loss_imports=(),
            scores={"loss": score},
            scores_use_outputs=False,
        )

    @property
    def _objects(self) -> Objects:
        objects = self.dataset.targets
        assert isinstance(objects, Objects)
        return objects

    def _describe(
        self, detections: Detections, if_none: str = "No confident detection"
    ) -> list[str]:
        """How many objects of each class there are, as lines of a caption."""
        names = Counter(self.schema.classes[label - 1] for label in detections["labels"].tolist())
        if not names:
            return [if_none]
        return [f"{count} {name}" for name, count in names.most_common()]


def _on_image(detections: Detections, placement: Placement) -> Detections:
    """Leaves out the detections that lie wholly in the padding around the image."""
    rows, columns = placement.in_frame
    if (rows.stop - rows.start, columns.stop - columns.start) == placement.frame_size:
        return detections
    left, top, right, bottom = detections["boxes"].T
    is_kept = (right > columns.start) & (left < columns.stop)
    is_kept &= (bottom > rows.start) & (top < rows.stop)
    return {key: values[is_kept] for key, values in detections.items()}


def _at_least(detections: Detections, score: float) -> Detections:
    return {key: values[detections["scores"] >= score] for key, values in detections.items()}
