"""Picks a loader for the data and the machine, and says why."""

import platform
import re
from importlib.util import find_spec
from pkgutil import resolve_name

import torch

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.errors import InputError

_CLASSES = {"fast": "fast:FastLoader", "dataloader": "stock:StockLoader", "dali": "dali:DaliLoader"}


def unsupported_reason(name: str, dataset: SplitDataset) -> str | None:
    """Why that loader cannot read this data here."""
    if name != "dali":
        return None
    if find_spec("nvidia") is None or find_spec("nvidia.dali") is None:
        return "DALI is not installed. On Linux, install Trickbench with its 'dali' extra."
    return "DALI loads images, not features. Use 'fast'." if dataset.store.features else None


def choose(dataset: SplitDataset) -> tuple[str, str]:
    """The loader's name, and the reason."""
    if dataset.options.loader != "auto":
        return dataset.options.loader, "It was asked for."
    if dataset.store.runs_user_code:
        return "dataloader", "Your own Dataset runs Python for each sample, which needs processes."
    if dataset.store.file(0) is None:
        return "fast", "The samples are already in memory."
    return "fast", "It decodes in threads, and from the second epoch on reads its cache."


def make_loader(
    name: str, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
) -> Loader:
    if reason := unsupported_reason(name, preprocessing.dataset):
        raise InputError(reason, "data.loader")
    loader = resolve_name(f"workbench_core.backend.data.loaders.{_CLASSES[name]}")(
        preprocessing, device, layout
    )
    loader.warnings += filter(None, map(slow_mount, preprocessing.dataset.options.sources))
    return loader


def slow_mount(source: str, kernel: str = platform.release()) -> str | None:
    if "microsoft" in kernel.lower() and re.match(r"/mnt/[a-z]/", source):
        return f"{source} is on a Windows drive, which WSL reads slowly. Copy it into Linux's home."
    return None
