"""Makes the Batch panel's pictures from whichever of a model's inputs is a batch of images."""

import numpy as np
from torch import Tensor

from workbench_core.backend.tasks.drawing import batch_table, resize_by_area, to_pictures
from workbench_core.backend.watching.models import tensors_in
from workbench_core.backend.watching.tap import Call

LEGEND = "The model's inputs, stretched from black to white."
_MOST_IMAGES = 16
_MOST_CHANNELS = 16
_SHORTEST_SIDE = 4


class Pictures:
    """All pictures of a run share one table, so later ones take the size of the first."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] | None = None

    def of(self, call: Call) -> dict[str, np.ndarray] | None:
        """The columns of the `images/batch` table, or None if the call was given no images."""
        batch = next(filter(_is_image_batch, tensors_in((call.args, call.kwargs))), None)
        if batch is None:
            return None
        self._shape = self._shape or tuple(batch.shape[1:])
        if batch.shape[1] != self._shape[0]:
            return None
        images = batch.detach()[:_MOST_IMAGES].float().nan_to_num(0, 0, 0)
        if images.shape[1:] != self._shape:
            images = resize_by_area(images, self._shape[1:])
        low, high = images.aminmax()
        images = (images - low) / (high - low).clamp(min=1e-12)
        return batch_table(to_pictures(images), _captions(call, len(batch)))["batch"]


def _is_image_batch(tensor: Tensor) -> bool:
    if tensor.is_nested or tensor.ndim != 4 or tensor.is_complex() or not tensor.numel():
        return False
    return tensor.shape[1] <= _MOST_CHANNELS and min(tensor.shape[2:]) >= _SHORTEST_SIDE


def _captions(call: Call, batch_size: int) -> list[str]:
    """The labels never reach the model, so a caption can only name its largest output."""
    for output in tensors_in(call.output):
        if output.ndim == 2 and len(output) == batch_size and output.shape[1] > 1:
            largest = output.detach()[:_MOST_IMAGES].argmax(dim=1)
            return [f"argmax {index}" for index in largest.tolist()]
    return [f"#{index + 1}" for index in range(min(batch_size, _MOST_IMAGES))]
