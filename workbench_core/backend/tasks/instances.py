"""Instance segmentation: detection, with a mask for each object."""

from dataclasses import replace

import numpy as np
from PIL import Image
from torch.nn import functional

from workbench_core.backend.data.formats.outlines import decode_mask, encode_mask
from workbench_core.backend.data.framing import Placement
from workbench_core.backend.data.views import TargetView
from workbench_core.backend.tasks.coco_scores import CocoResult
from workbench_core.backend.tasks.detection import BatchResults, Detection, Detections
from workbench_core.backend.tasks.drawing import overlay_mask
from workbench_core.backend.tasks.metrics import Metric


class Instances(Detection):
    """Finds a box, a class and a mask for each object, and scores the boxes and the masks."""

    columns = (*Detection.columns, "mask")

    def coco_results(self, detections: Detections, placement: Placement) -> list[CocoResult]:
        results = super().coco_results(detections, placement)
        for result, mask in zip(results, detections["masks"].float().cpu(), strict=True):
            whole = np.zeros(placement.image_size, np.uint8, order="F")
            shown = whole[placement.in_image]
            without_padding = mask[0][placement.in_frame][None, None]
            resized = functional.interpolate(without_padding, shown.shape, mode="bilinear")[0, 0]
            shown[:] = (resized > 0.5).numpy()
            result["segmentation"] = encode_mask(whole)
        return results

    def compute_metrics(self, raw: list[BatchResults]) -> dict[str, Metric]:
        overall, at_half = self.mean_average_precision(raw, "segm")
        return {"mask_map": overall, "mask_map50": at_half, **super().compute_metrics(raw)}

    def view(self, detections: Detections) -> TargetView:
        masks = detections["masks"]
        if masks.ndim == 4:  # A detector's masks have an axis for their one channel.
            masks = masks[:, 0]
        return replace(super().view(detections), object_masks=(masks > 0.5).numpy())

    def draw(self, picture: np.ndarray, detections: Detections) -> np.ndarray:
        masks = (detections["masks"].reshape(-1, *self.schema.shape[1:]) > 0.5).cpu().numpy()
        labels = detections["labels"].cpu().numpy()
        pixel_labels = (masks * labels[:, None, None]).max(axis=0, initial=0)
        return super().draw(overlay_mask(picture, pixel_labels), detections)

    def row(self, result: CocoResult) -> tuple[object, ...]:
        mask = decode_mask(result["segmentation"]).astype(bool)
        return *super().row(result), Image.fromarray(mask)
