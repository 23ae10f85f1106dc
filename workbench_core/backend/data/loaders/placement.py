"""Decides whether the data lives on the GPU, which is the option `data.on_device`, and says why."""

from collections.abc import Callable

import torch

from workbench_core.backend.data.batch import RowType
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.device_table import table_bytes
from workbench_core.backend.data.memory import free_gpu_bytes
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.experiment.formatting import describe_bytes

_SHARE_OF_ROOM = 0.5
"""`auto` takes at most this share of what a step leaves free, since that is only an estimate."""
_NEGLIGIBLE_SHARE = 0.02
"""Data that takes less of the free memory is kept without measuring the model."""


def place_data(loader: Loader, name: str, step_bytes: Callable[[], float] = lambda: 0) -> None:
    """Puts the data on the GPU if it should be there, and sets the loader's `placement`.

    `step_bytes` estimates what a training step will add to the GPU's memory.

    The batches are the same either way. So a request that cannot be met is only warned of, and a
    run that asked for it can still resume on a smaller GPU.
    """
    wanted = loader.options.on_device
    if wanted != "on" and loader.device.type != "cuda":
        return
    reason = _obstacle(loader.preprocessing, name, loader.device)
    if reason is None:
        reason = _try_to_keep(loader, step_bytes)
    if loader.is_on_device:
        loader.placement = f"The data lives on the GPU, where each batch is gathered: {reason}."
    elif wanted == "on":
        loader.placement = f"data.on_device has no effect: {reason}."
        loader.warnings.append(loader.placement)
    else:
        loader.placement = f"Each batch is copied to the GPU: {reason}."


def forecast(preprocessing: Preprocessing, name: str, device: torch.device) -> str:
    """What `place_data` will do, as far as that is known before the run. It may be empty."""
    dataset = preprocessing.dataset
    wanted = dataset.options.on_device
    if wanted != "on" and device.type != "cuda":
        return ""
    if reason := _obstacle(preprocessing.on_device(device), name, device):
        if wanted == "on":
            return f"data.on_device will have no effect: {reason}."
        return f"Each batch will be copied to the GPU: {reason}."
    condition = "fits" if wanted == "on" else "leaves room for the model"
    size = describe_bytes(data_bytes(dataset))
    return f"The data takes {size}, and will live on the GPU if it {condition}."


def data_bytes(dataset: SplitDataset) -> int:
    """What the inputs and the targets take if they live on the GPU."""
    size = table_bytes(dataset, RowType(dataset.inputs.stored_shape, dataset.inputs.stored_dtype))
    if row := dataset.targets.row_type():
        size += table_bytes(dataset, row)
    return size


def _obstacle(preprocessing: Preprocessing, name: str, device: torch.device) -> str | None:
    """What keeps the data off the GPU, however much of its memory is free."""
    dataset, options = preprocessing.dataset, preprocessing.dataset.options
    if options.on_device == "off":
        return "data.on_device is off"
    if device.type != "cuda":
        return "the run is not on an NVIDIA GPU"
    if dataset.store.runs_user_code:
        return "your Dataset is read afresh in each epoch"
    if dataset.store.varies_by_epoch:
        return f"the {dataset.inputs.noun} are cut afresh in each epoch"
    if name != "fast":
        return f"only the loader 'fast' keeps data on the GPU, and this one is '{name}'"
    if preprocessing.augmentation.crop is not None:
        return "resized_crop cuts from the images before they have the model's size"
    if options.on_device == "auto" and options.cache == "off":
        return "data.cache is off"
    return None


def _try_to_keep(loader: Loader, step_bytes: Callable[[], float]) -> str:
    """Keeps the data on the GPU if there is room, and returns the figures that decided it."""
    size, free = data_bytes(loader.dataset), free_gpu_bytes(loader.device)
    reason = f"it takes {describe_bytes(size)}, and {describe_bytes(free)} was free"
    room: float = free
    if loader.options.on_device == "auto" and size > _NEGLIGIBLE_SHARE * free:
        step = step_bytes()
        room = _SHARE_OF_ROOM * (free - step)
        reason += f", of which a step may need {describe_bytes(step)}"
        if size > room:
            reason += "; 'auto' takes no more than half of the rest"
    if size <= room:
        try:
            loader.keep_on_device()
        except torch.OutOfMemoryError:  # Another program may have taken the memory meanwhile.
            return f"it takes {describe_bytes(size)}, which could not be allocated"
    return reason
