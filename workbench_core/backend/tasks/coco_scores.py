"""Mean average precision, as pycocotools computes it, in each image's original pixels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from copy import copy
from functools import cached_property
from io import StringIO
from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np

from workbench_core.backend.data.formats.outlines import RunLengths
from workbench_core.backend.data.targets.scenes import Scene
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.spec.protocol.inference import Bounds
from workbench_core.studies.evaluation.class_intervals import jackknife_share_bounds

IouType = Literal["bbox", "segm"]
"""Whether objects are matched by the overlap of their boxes or of their masks."""


class CocoResult(TypedDict):
    """One detected object, in COCO's format for results."""

    category_id: int
    score: float
    bbox: list[float]
    """The left edge, the top edge, the width and the height."""
    segmentation: NotRequired[RunLengths]
    image_id: NotRequired[int]


class ClassPrecision(NamedTuple):
    """One class's average precision."""

    ap: float
    bounds: Bounds
    objects: int


def average_precisions(
    scenes: Mapping[int, Scene], results: Sequence[CocoResult], class_count: int, iou_type: IouType
) -> tuple[Metric, Metric]:
    """The mAP over IoUs from 0.5 to 0.95, and the mAP at 0.5. `scenes` is keyed by image id."""
    matching = _Matching(scenes, results, class_count, iou_type)
    return MeanAveragePrecision(matching, slice(None)), MeanAveragePrecision(matching, slice(1))


class _ClassMatches(NamedTuple):
    """The objects and detections of one class. Images are known by their rows."""

    label: int
    """The class's index, counted from 0."""
    objects: np.ndarray
    """How many true objects each image has."""
    images: np.ndarray
    """The image of each detection, with the most confident first."""
    confidences: np.ndarray
    is_hit: np.ndarray
    """For each IoU threshold and each detection, whether it found an object."""
    is_counted: np.ndarray
    """Likewise, whether it counts at all. One that found a crowd does not."""


class _Matching:
    """Detections matched with true objects. That is done image by image, so it serves subsets."""

    def __init__(
        self,
        scenes: Mapping[int, Scene],
        results: Sequence[CocoResult],
        class_count: int,
        iou_type: IouType,
    ) -> None:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

        self._rows = {image_id: row for row, image_id in enumerate(scenes)}
        self._precisions: dict[bytes, np.ndarray] = {}
        images = []
        annotations: list[object] = []
        for image_id, scene in scenes.items():
            images.append({"id": image_id, "height": scene.height, "width": scene.width})
            for annotation in scene.annotations:
                annotations.append({**annotation, "image_id": image_id, "id": len(annotations) + 1})
        # pycocotools goes by a result's box whenever it has one, and it changes what it is given.
        unwanted = "segmentation" if iou_type == "bbox" else "bbox"
        copies = [{key: item for key, item in each.items() if key != unwanted} for each in results]
        with redirect_stdout(StringIO()):
            truth = COCO()
            truth.dataset = {
                "info": {},
                "images": images,
                "annotations": annotations,
                "categories": [{"id": number} for number in range(1, class_count + 1)],
            }
            truth.createIndex()
            found = truth.loadRes(copies) if copies else COCO()  # It cannot load an empty list.
            self._evaluation = COCOeval(truth, found, iou_type)
            # The two figures need only one setting: objects of all sizes, and up to 100 an image.
            self._evaluation.params.areaRng = self._evaluation.params.areaRng[:1]
            self._evaluation.params.maxDets = [100]
            self._evaluation.evaluate()

    def mask_of(self, rows: np.ndarray) -> np.ndarray:
        """For each image, whether it is among the rows."""
        return np.isin(np.arange(len(self._rows)), rows)

    def precision(self, rows: np.ndarray) -> np.ndarray:
        """pycocotools's table for those images, with the IoU thresholds on its first axis."""
        key = rows.tobytes()
        if key not in self._precisions:
            is_wanted = self.mask_of(rows)
            subset = copy(self._evaluation)
            subset.evalImgs = [
                each if each and is_wanted[self._rows[each["image_id"]]] else None
                for each in subset.evalImgs
            ]
            with redirect_stdout(StringIO()):
                subset.accumulate()
            self._precisions[key] = subset.eval["precision"]
        return self._precisions[key]

    @cached_property
    def classes(self) -> list[_ClassMatches]:
        """The matches of each class that occurs or is detected."""
        by_class = defaultdict(list)
        for each in filter(None, self._evaluation.evalImgs):
            by_class[each["category_id"]].append(each)
        classes = []
        for category, images in by_class.items():
            rows = [self._rows[each["image_id"]] for each in images]
            objects = np.zeros(len(self._rows))
            objects[rows] = [np.count_nonzero(each["gtIgnore"] == 0) for each in images]
            scores = [each["dtScores"] for each in images]
            order = np.argsort(-np.concatenate(scores), kind="stable")
            is_counted = np.hstack([each["dtIgnore"] for each in images])[:, order] == 0
            is_hit = is_counted & (np.hstack([each["dtMatches"] for each in images])[:, order] > 0)
            detected_in = np.repeat(rows, [len(each) for each in scores])[order]
            confidences = np.concatenate(scores)[order]
            classes.append(
                _ClassMatches(category - 1, objects, detected_in, confidences, is_hit, is_counted)
            )
        return classes


class MeanAveragePrecision(Metric):
    """The mean over the classes that have true objects, and over some of the IoU thresholds."""

    def __init__(self, matching: _Matching, thresholds: slice) -> None:
        self._matching = matching
        self._thresholds = thresholds

    def score(self, rows: np.ndarray) -> float:
        precision = self._matching.precision(rows)[self._thresholds]
        precision = precision[precision > -1]  # A class with no true objects gets -1.
        return float(precision.mean()) if precision.size else 0.0

    def influence(self, rows: np.ndarray) -> np.ndarray:
        """The jackknife, in which the mAP without each image is estimated in a single pass."""
        sums = np.zeros(len(rows))
        class_counts = np.zeros(len(rows))
        for matches in self._matching.classes:
            without_each = self._without_each(matches, rows)
            sums += np.nan_to_num(without_each)
            class_counts += ~np.isnan(without_each)
        return -(len(rows) - 1) * sums / np.maximum(class_counts, 1)

    def by_class(self, groups: np.ndarray) -> dict[int, ClassPrecision]:
        """The AP on all images of each class that has true objects. `groups` are the images'."""
        rows = np.arange(len(groups))
        precision = self._matching.precision(rows)[self._thresholds]
        found = {}
        for matches in self._matching.classes:
            if matches.objects.any():
                ap = float(precision[:, :, matches.label].mean())
                without_each = self._without_each(matches, rows)
                bounds = jackknife_share_bounds(ap, without_each, groups, matches.objects)
                found[matches.label] = ClassPrecision(ap, bounds, int(matches.objects.sum()))
        return found

    def mistakes(self, image_count: int, least_confidence: float) -> np.ndarray:
        """For each image, its missed objects plus its false detections, at an IoU of 0.5."""
        mistakes = np.zeros(image_count)
        for matches in self._matching.classes:
            is_confident = matches.confidences >= least_confidence
            hits, counted = (
                np.bincount(matches.images[is_confident & each[0]], minlength=image_count)
                for each in (matches.is_hit, matches.is_counted)
            )
            mistakes += (matches.objects - hits) + (counted - hits)
        return mistakes

    def _without_each(self, matches: _ClassMatches, rows: np.ndarray) -> np.ndarray:
        """One class's AP without each image in turn, or NaN if no true object would be left."""
        is_wanted = self._matching.mask_of(rows)
        kept = is_wanted[matches.images]
        is_hit = matches.is_hit[self._thresholds][:, kept]
        is_counted = matches.is_counted[self._thresholds][:, kept]
        total, lost = np.zeros(1), np.zeros(len(is_wanted))
        for hits, counted in zip(is_hit, is_counted, strict=True):
            precisions, losses = _precisions_and_losses(hits[counted])
            total += precisions.sum()
            lost += np.bincount(matches.images[kept][counted], losses, len(lost))
        objects = matches.objects[rows].sum() - matches.objects[rows]
        average = (total - lost[rows]) / len(is_hit) / np.maximum(objects, 1)
        return np.where(objects > 0, average.clip(0, 1), np.nan)


def _precisions_and_losses(is_hit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hit's interpolated precision, and how far their sum falls without each detection.

    The average precision is that sum over the number of true objects.
    """
    ranks = np.arange(len(is_hit))
    precision = np.cumsum(is_hit) / (ranks + 1)
    # A hit is credited with the best precision at its own rank or a later one: the next peak's.
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    peaks = np.flatnonzero(precision == interpolated)
    credited_at = np.bincount(peaks[np.searchsorted(peaks, ranks[is_hit])], minlength=len(ranks))
    # Without a detection, the precision at each later rank r falls by (is_hit - precision) / r.
    weights = credited_at / np.maximum(ranks, 1)
    later_weights = np.cumsum(weights[::-1])[::-1]
    later_precisions = np.cumsum((weights * precision)[::-1])[::-1]
    losses = is_hit * (interpolated + later_weights) - later_precisions
    return interpolated[is_hit], losses
