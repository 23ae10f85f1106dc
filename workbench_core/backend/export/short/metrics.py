"""The metrics that take more than a line or two. The short script gets a copy of those it needs."""

import contextlib
import io

import numpy as np
from torch import Tensor


def average_precision(scores: Tensor, is_positive: Tensor) -> float:
    """One label's average precision. Samples with equal scores share a rank."""
    _, ranks, sizes = (-scores).unique(return_inverse=True, return_counts=True)
    positives = ranks.bincount(is_positive.double())
    precisions = positives.cumsum(0) / sizes.cumsum(0)
    return float((positives * precisions).sum() / positives.sum())


def coco_objects(objects: dict[str, Tensor], image_id: int) -> list[dict[str, object]]:
    """One image's true or detected objects, in COCO's format."""
    from pycocotools.mask import encode

    rows = []
    for index, (left, top, right, bottom) in enumerate(objects["boxes"].tolist()):
        row = {
            "image_id": image_id,
            "category_id": int(objects["labels"][index]),
            "bbox": [left, top, right - left, bottom - top],
            "area": (right - left) * (bottom - top),
            "iscrowd": 0,
        }
        if "scores" in objects:
            row["score"] = float(objects["scores"][index])
        if "masks" in objects:
            mask = objects["masks"][index].squeeze(0).cpu().numpy() > 0.5
            row["segmentation"] = encode(np.asfortranarray(mask, np.uint8))
        rows.append(row)
    return rows


def coco_map(true: list[dict[str, object]], found: list[dict[str, object]], kind: str) -> float:
    """The mAP over IoUs from 0.5 to 0.95. `kind` is "bbox" for boxes, or "segm" for masks."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    if not true or not found:
        return 0.0
    image_ids = {row["image_id"] for row in true + found}
    images = [{"id": image_id, "height": 0, "width": 0} for image_id in image_ids]
    categories = [{"id": label} for label in {row["category_id"] for row in true}]
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools reports every step.
        both = COCO(), COCO()
        for coco, rows in zip(both, (true, found), strict=True):
            numbered = [row | {"id": number} for number, row in enumerate(rows, 1)]
            coco.dataset = {"images": images, "categories": categories, "annotations": numbered}
            coco.createIndex()
        evaluation = COCOeval(*both, kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])
