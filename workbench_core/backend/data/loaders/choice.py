"""Picks a loader for the data and the machine, and says why."""

import platform
import re
from importlib.util import find_spec
from pkgutil import resolve_name

import torch

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.items import ItemLoader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.errors import InputError

_CLASSES = {
    "fast": "workbench_core.backend.data.loaders.fast:FastLoader",
    "dataloader": "workbench_core.backend.data.loaders.torch_loader:TorchLoader",
    "dali": "workbench_core.backend.data.loaders.dali:DaliLoader",
}
"""Each is imported only when it is used, because DALI may not be installed."""


def unsupported_reason(name: str, dataset: SplitDataset) -> str | None:
    """Why that loader cannot read this data on this machine, or None if it can."""
    if name != "dali":
        return None
    if dataset.inputs.are_untouched:
        return "DALI decodes images itself, and your Dataset gives tensors. Use 'dataloader'."
    if find_spec("nvidia") is None or find_spec("nvidia.dali") is None:
        return "DALI is not installed. On Linux, add the extra 'dali' or 'dali-cuda13'."
    if not dataset.inputs.are_images:
        return f"DALI loads images, not {dataset.inputs.noun}. Use 'fast'."
    return None


def choose(dataset: SplitDataset) -> tuple[str, str]:
    """The name of the loader to use, and a sentence that says why."""
    if dataset.options.loader != "auto":
        return dataset.options.loader, "It was asked for."
    if dataset.store.runs_user_code:
        return "dataloader", "Your own Dataset runs Python for each sample, which needs processes."
    if dataset.store.file(0) is None:
        return "fast", "The samples are already in memory."
    return "fast", "It decodes in threads, and from the second epoch on reads its cache."


def loader_class(name: str) -> type[Loader]:
    return resolve_name(_CLASSES[name])


def make_loader(
    name: str, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
) -> Loader:
    """Starts the loader of that name, which the caller must close. Raises `InputError`."""
    if reason := unsupported_reason(name, preprocessing.dataset):
        raise InputError(reason, "data.loader")
    if name != "dali":  # DALI's own pipeline crops on the device.
        preprocessing = preprocessing.on_device(device)
    loader: Loader
    if preprocessing.dataset.inputs.are_untouched:
        loader = ItemLoader(preprocessing, device, layout, in_workers=name == "dataloader")
    else:
        loader = loader_class(name)(preprocessing, device, layout)
    for source in preprocessing.dataset.options.sources:
        if warning := slow_mount_warning(source):
            loader.warnings.append(warning)
    return loader


def slow_mount_warning(source: str, kernel: str = platform.release()) -> str | None:
    """A warning if the source lies on a Windows drive under WSL."""
    if "microsoft" in kernel.lower() and re.match(r"/mnt/[a-z]/", source):
        return f"{source} is on a Windows drive, which WSL reads slowly. Copy it into Linux's home."
    return None
