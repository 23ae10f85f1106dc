"""Fits a task's masks and boxes to the picture that is sent to the window."""

import numpy as np

from workbench_core.backend.tasks.drawing import nearest_indices
from workbench_core.backend.tasks.inspection import Overlay
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.samples import Box, EncodedMask
from workbench_core.spec.protocol.worst_samples import ImageMarks


def marks_on(image: EncodedImage | None, overlay: Overlay | None) -> ImageMarks | None:
    """The overlay at the image's size, or None if either is missing."""
    if image is None or overlay is None:
        return None
    size = image.shape[:2]
    down, across = np.divide(size, overlay.size).tolist()
    boxes = [
        Box(
            class_index=box.class_index,
            left=box.left * across,
            top=box.top * down,
            right=box.right * across,
            bottom=box.bottom * down,
        )
        for box in overlay.view.boxes
    ]
    encoded = None
    if (mask := overlay.view.one_mask()) is not None:
        rows, columns = map(nearest_indices, size, mask.shape)
        encoded = EncodedMask.from_array(mask[rows][:, columns])
    return ImageMarks(mask=encoded, boxes=boxes, confidences=list(overlay.confidences))
