"""The model providers: the places that `model.source` can take a model from.

An entry holds what must be known without torch. Its implementation is a subclass of
`backend.models.providers.base.Provider`, which lists, builds and writes down the models.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.registry import Entry, Registry


@dataclass(frozen=True, kw_only=True)
class ProviderEntry(Entry):
    """A source belongs to the first provider that has it in `names`, or whose `pattern` fits."""

    names: Callable[[], Collection[str]] = tuple
    """Returns the sources that are plain names, such as `small-cnn`."""
    pattern: str | None = None
    """A regular expression for a whole source, such as `timm:.*`."""
    usage: str | None = None
    """The pattern as messages show it, such as `timm:NAME`."""
    has_hub: bool = False
    """Whether it can download pretrained weights. A source may name a set of them after a dot."""
    is_pretrained_by_default: bool = False
    """Whether every source names a set of weights, so that `pretrained = "auto"` loads them."""
    needs_low_rate: bool = False
    """Whether its pretrained models are usually fine-tuned far below an optimizer's usual rate."""
    takes_folders: bool = False
    """Whether a model's folder may follow the prefix, which must be the entry's name."""
    runs_user_file: bool = False
    """Whether its sources name the user's own code, which runs only once it is trusted."""
    graph_file: Callable[[str], Path] | None = None
    """If its models are graphs that the user can edit: returns the file with a source's nodes."""

    def recognises(self, source: str) -> bool:
        if self.pattern is not None and re.fullmatch(self.pattern, source, re.DOTALL):
            return True
        return source in self.names()


LIVE_SOURCE = r"live:\w+@[0-9a-f]{16}"
"""The pattern of the key that stands for a live model or for live data."""
_PACKAGE = "workbench_core.backend.models.providers"

MODULE_REFERENCE = r"(?!(?:timm|torchvision|hf|[A-Za-z]):)[^\W\d]\w*(?:\.\w+)*:[^\W\d]\w*"
"""Matches `package.module:Name`, but neither a provider's prefix nor a drive such as `C:`."""

GRAPHS = ProviderEntry(
    "graph",
    "Drawn graphs and their templates",
    f"{_PACKAGE}.graphs:GraphProvider",
    names=bundled.models,
    graph_file=lambda source: bundled.models()[source],
)

PROVIDERS = Registry(
    "model provider",
    ProviderEntry(
        "torchvision",
        "torchvision",
        f"{_PACKAGE}.torchvision_models:TorchvisionProvider",
        pattern="torchvision:.*",
        usage="torchvision:NAME",
        has_hub=True,
    ),
    ProviderEntry(
        "timm",
        "timm",
        f"{_PACKAGE}.timm_models:TimmProvider",
        pattern="timm:.*",
        usage="timm:NAME",
        has_hub=True,
    ),
    ProviderEntry(
        "hf",
        "Hugging Face",
        f"{_PACKAGE}.hugging_face:HuggingFaceProvider",
        pattern="hf:.*",
        usage="hf:NAME",
        has_hub=True,
        is_pretrained_by_default=True,
        needs_low_rate=True,
        takes_folders=True,
    ),
    ProviderEntry(
        "file",
        "A Python file of your own",
        f"{_PACKAGE}.user_file:UserFileProvider",
        pattern=rf".*\.py(:\w*)?|{MODULE_REFERENCE}",
        usage="file.py:Class or package.module:Class",
        runs_user_file=True,
    ),
    ProviderEntry(
        "live",
        "A module that Python passed in",
        f"{_PACKAGE}.live_model:LiveProvider",
        pattern=LIVE_SOURCE,
    ),
    GRAPHS,
    ProviderEntry(
        "coded",
        "Built-in models that are written in Python",
        f"{_PACKAGE}.coded:CodedProvider",
        names=lambda: ("seq2seq", "small-mask-rcnn"),
    ),
)


def find_provider(source: str) -> ProviderEntry | None:
    """The provider that a source belongs to, or None if the source is unknown."""
    # Any other provider's prefix looks like the name of a module, so the user's code comes last.
    entries = sorted(PROVIDERS, key=lambda entry: entry.runs_user_file)
    return next((entry for entry in entries if entry.recognises(source)), None)


def provider_of(source: str, key: str | None = None) -> ProviderEntry:
    """Refuses a source that no provider recognises. `key` is where the experiment names it."""
    provider = find_provider(source)
    if provider is None:
        names = [name for entry in PROVIDERS for name in entry.names()]
        raise InputError(
            f"Unknown model '{source}'. {suggest(source, names)} Or import {describe_imports()}.",
            key,
        )
    return provider


def describe_imports() -> str:
    """The forms of source that import a model, as in "timm:NAME or file.py:Class"."""
    usages = (entry.usage.split(" or ") for entry in PROVIDERS if entry.usage)
    *others, last = (form for forms in usages for form in forms)
    return f"{', '.join(others)} or {last}"


def has_hub_weights(source: str) -> bool:
    """Whether `pretrained = true` is allowed for this source."""
    provider = find_provider(source)
    return provider is not None and provider.has_hub


def names_hub_weights(source: str) -> bool:
    """Whether the source names a set of weights, as `timm:resnet18.a1_in1k` does after its dot."""
    provider = find_provider(source)
    if provider is None or not provider.has_hub:
        return False
    return provider.is_pretrained_by_default or "." in source
