"""Picks a loader for the data and the machine, and says why."""

import platform
import re
from importlib.util import find_spec
from pkgutil import resolve_name

import torch

from workbench_core.backend.data.dataset import Corpus
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.preprocessing import Recipe
from workbench_core.errors import InputError

_CLASSES = {"fast": "fast:FastLoader", "dataloader": "stock:StockLoader", "dali": "dali:DaliLoader"}


def obstacle(name: str, corpus: Corpus) -> str | None:
    """Why that loader cannot read this data here."""
    if name != "dali":
        return None
    if find_spec("nvidia") is None or find_spec("nvidia.dali") is None:
        return "DALI is not installed. On Linux, install Trickbench with its 'dali' extra."
    return "DALI loads images, not features. Use 'fast'." if corpus.store.features else None


def choose(corpus: Corpus) -> tuple[str, str]:
    """The loader's name, and the reason."""
    if corpus.options.loader != "auto":
        return corpus.options.loader, "It was asked for."
    if corpus.store.runs_user_code:
        return "dataloader", "Your own Dataset runs Python for each sample, which needs processes."
    if corpus.store.file(0) is None:
        return "fast", "The samples are already in memory."
    return "fast", "It decodes in threads, and from the second epoch on reads its cache."


def make_loader(
    name: str, recipe: Recipe, device: torch.device, layout: torch.memory_format
) -> Loader:
    if reason := obstacle(name, recipe.corpus):
        raise InputError(reason, "data.loader")
    loader = resolve_name(f"workbench_core.backend.data.loaders.{_CLASSES[name]}")(
        recipe, device, layout
    )
    loader.warnings += filter(None, map(slow_mount, recipe.corpus.options.sources))
    return loader


def slow_mount(source: str, kernel: str = platform.release()) -> str | None:
    if "microsoft" in kernel.lower() and re.match(r"/mnt/[a-z]/", source):
        return f"{source} is on a Windows drive, which WSL reads slowly. Copy it into Linux's home."
    return None
