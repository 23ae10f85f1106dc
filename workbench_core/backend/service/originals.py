"""Reads an image at its own resolution, and says where a model's input lies on it."""

import numpy as np

from workbench_core.backend.data.channels import showable
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.framing import Frame
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.stores import Store
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.spec.protocol.origins import Original, Region

LONGEST_SIDE = 4096


def original_of(pixels: np.ndarray, frame: Frame | None = None) -> Original:
    """`pixels` is height x width x channels in uint8. `frame` is how a model's input is made."""
    height, width = pixels.shape[:2]
    region = Region()
    if frame is not None:
        placed = frame.place(height, width)
        region = Region(
            left=-placed.left / placed.width,
            top=-placed.top / placed.height,
            right=(frame.width - placed.left) / placed.width,
            bottom=(frame.height - placed.top) / placed.height,
        )
    image = thumbnail(showable(pixels), LONGEST_SIDE)
    assert image is not None
    return Original(image=image, size=(height, width), frame=region)


def original_in(store: Store, index: int, inputs: Images) -> Original:
    """An ordinary file keeps its colours, even if the model sees it grey. Raises `BadSample`."""
    channels = inputs.shape[0]
    is_ordinary = store.file(index) and channels in (1, 3) and not inputs.conversion.window
    return original_of(store.read(index, 0 if is_ordinary else channels), inputs.frame)


def original_sample(dataset: SplitDataset, index: int) -> Original | None:
    """None if the data's samples are not resized images. Raises `BadSample`."""
    if not isinstance(dataset.inputs, Images):
        return None
    if dataset.store.runs_user_code:  # Only the dataset seeds the draws that such code may make.
        return original_of(dataset.read(index), dataset.inputs.frame)
    return original_in(dataset.store, index, dataset.inputs)
