"""Instance segmentation: detection, with a mask for each object."""

import warnings

import numpy as np
from PIL import Image
from torch.nn import functional

from workbench_core.backend.tasks.coco_scores import CocoResult, encode_mask
from workbench_core.backend.tasks.detection import BatchResults, Detection, Detections
from workbench_core.backend.tasks.drawing import overlay_mask
from workbench_core.backend.tasks.metrics import Metric


class Instances(Detection):
    """Finds a box, a class and a mask for each object, and scores the boxes and the masks."""

    columns = (*Detection.columns, "mask")

    def coco_results(self, detections: Detections, height: int, width: int) -> list[CocoResult]:
        results = super().coco_results(detections, height, width)
        for result, mask in zip(results, detections["masks"].float().cpu(), strict=True):
            resized = functional.interpolate(mask[None], (height, width), mode="bilinear")[0, 0]
            result["segmentation"] = encode_mask((resized > 0.5).numpy())
        return results

    def compute_metrics(self, raw: list[BatchResults]) -> dict[str, Metric]:
        overall, at_half = self.mean_average_precision(raw, "segm")
        return {"mask_map": overall, "mask_map50": at_half, **super().compute_metrics(raw)}

    def draw(self, picture: np.ndarray, detections: Detections) -> np.ndarray:
        masks = (detections["masks"].reshape(-1, *self.schema.shape[1:]) > 0.5).cpu().numpy()
        labels = detections["labels"].cpu().numpy()
        pixel_labels = (masks * labels[:, None, None]).max(axis=0, initial=0)
        return super().draw(overlay_mask(picture, pixel_labels), detections)

    def row(self, result: CocoResult) -> tuple[object, ...]:
        from pycocotools.mask import decode

        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            mask = decode(result["segmentation"]).astype(bool)
        return *super().row(result), Image.fromarray(mask)
