"""Mean average precision, by pycocotools itself, in each image's own pixels."""

from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np

from workbench_core.backend.data.targets.objects import Scene


def encoded(mask: np.ndarray) -> dict[str, Any]:
    from pycocotools.mask import encode

    return encode(np.asfortranarray(mask, np.uint8))


def average_precision(
    scenes: dict[int, Scene], found: list[dict[str, Any]], classes: int, kind: str
) -> tuple[float, float]:
    """Over IoUs from 0.5 to 0.95, and at 0.5. `kind` is `bbox` or `segm`."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    true = [each | {"image_id": key} for key, scene in scenes.items() for each in scene.annotations]
    if not (found and true):
        return 0.0, 0.0
    shape = "bbox" if kind == "bbox" else "segmentation"
    results = [{k: each[k] for k in ("image_id", "category_id", "score", shape)} for each in found]
    with redirect_stdout(StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": k, "height": s.height, "width": s.width} for k, s in scenes.items()],
            "annotations": [each | {"id": number} for number, each in enumerate(true, 1)],
            "categories": [{"id": number} for number in range(1, classes + 1)],
        }
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(results), kind)
        # Only what the two figures need: objects of all sizes, and up to 100 an image.
        scoring.params.areaRng, scoring.params.maxDets = scoring.params.areaRng[:1], [100]
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"]
    whole, half = (each[each > -1] for each in (precision, precision[0]))
    return (float(whole.mean()), float(half.mean())) if whole.size else (0.0, 0.0)
