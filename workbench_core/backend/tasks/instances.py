"""Instance segmentation: detection, with a mask for each object."""

import warnings
from typing import Any

import numpy as np
from PIL import Image
from torch.nn import functional

from workbench_core.backend.tasks.coco_scores import encoded
from workbench_core.backend.tasks.detection import Detection, Found
from workbench_core.backend.tasks.drawing import tinted


class Instances(Detection):
    columns = (*Detection.columns, "mask")

    def results(self, found: Found, height: int, width: int) -> list[dict[str, Any]]:
        results = super().results(found, height, width)
        for result, mask in zip(results, found["masks"].float().cpu(), strict=True):
            whole = functional.interpolate(mask[None], (height, width), mode="bilinear")[0, 0]
            result["segmentation"] = encoded((whole > 0.5).numpy())
        return results

    def compute_metrics(self, findings: list[Any]) -> dict[str, float]:
        masks = zip(("mask_map", "mask_map50"), self.precision(findings, "segm"), strict=True)
        return dict(masks) | super().compute_metrics(findings)

    def drawn(self, picture: np.ndarray, found: Found) -> np.ndarray:
        size = self.schema.shape[1:]
        masks = (found["masks"].reshape(-1, *size) > 0.5).cpu().numpy()
        labels = (masks * found["labels"].cpu().numpy()[:, None, None]).max(axis=0, initial=0)
        return super().drawn(tinted(picture, labels), found)

    def row(self, result: dict[str, Any]) -> tuple[Any, ...]:
        from pycocotools.mask import decode

        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            mask = decode(result["segmentation"]).astype(bool)
        return *super().row(result), Image.fromarray(mask)
