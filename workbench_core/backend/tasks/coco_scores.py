"""Mean average precision, as pycocotools computes it, in each image's original pixels."""

from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Literal, NotRequired, TypedDict

import numpy as np

from workbench_core.backend.data.targets.objects import Scene

IouType = Literal["bbox", "segm"]
"""Whether objects are matched by the overlap of their boxes or of their masks."""


class EncodedMask(TypedDict):
    """A mask in COCO's run-length encoding."""

    size: list[int]
    counts: bytes


class CocoResult(TypedDict):
    """One detected object, in COCO's format for results."""

    category_id: int
    score: float
    bbox: list[float]
    """The left edge, the top edge, the width and the height."""
    segmentation: NotRequired[EncodedMask]
    image_id: NotRequired[int]


def encode_mask(mask: np.ndarray) -> EncodedMask:
    from pycocotools.mask import encode

    return encode(np.asfortranarray(mask, np.uint8))


def average_precision(
    scenes: Mapping[int, Scene], results: Sequence[CocoResult], class_count: int, iou_type: IouType
) -> tuple[float, float]:
    """The mAP over IoUs from 0.5 to 0.95, and the mAP at 0.5. `scenes` is keyed by image id."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    images = []
    annotations: list[object] = []
    for image_id, scene in scenes.items():
        images.append({"id": image_id, "height": scene.height, "width": scene.width})
        for annotation in scene.annotations:
            annotations.append({**annotation, "image_id": image_id, "id": len(annotations) + 1})
    if not results or not annotations:
        return 0.0, 0.0
    # pycocotools goes by a result's box whenever it has one, and it changes what it is given.
    unwanted = "segmentation" if iou_type == "bbox" else "bbox"
    copies = [{key: value for key, value in each.items() if key != unwanted} for each in results]
    with redirect_stdout(StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": images,
            "annotations": annotations,
            "categories": [{"id": number} for number in range(1, class_count + 1)],
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copies), iou_type)
        # The two figures need only one setting: objects of all sizes, and up to 100 an image.
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.params.maxDets = [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    at_every_iou = precision[precision > -1]  # A class with no true objects gets -1.
    at_half = precision[0][precision[0] > -1]
    if not at_every_iou.size:
        return 0.0, 0.0
    return float(at_every_iou.mean()), float(at_half.mean())
