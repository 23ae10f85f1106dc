"""Pieces of an exported script. Tricks, tasks, data and models each supply their own.

A snippet states everything that its lines depend on, so the exporter never has to read them.
Every script has `torch`, `np`, `Path`, `SEED`, `BATCH_SIZE` and `LR`, and `CLASSES` if the data
has classes. A snippet need not ask for those.
"""

import importlib
import inspect
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from workbench_core.spec.catalog.places import Place

IMPORT_NN = "from torch import nn"
IMPORT_F = "import torch.nn.functional as F"
IMPORT_V2 = "from torchvision.transforms import v2"

Helper = Callable[..., Any] | tuple[ModuleType, str]
"""One of our top-level functions or classes, or a constant given as its module and its name."""

Variable = Literal["name", "labels", "first_order", "scored", "net", "allow_tf32", "modes"]
"""What the training loop sets only if a snippet reads it, or only if no snippet sets it.

- `name`: each parameter's name, in the place `groups`.
- `labels`: the class of everything that a step's loss counts, in the place `weight`.
- `first_order`: the training samples in the order that the first epoch draws them.
- `scored`: the model that is validated and saved. By default it is `model`.
- `net`: what the training step calls. By default it is `model`.
- `allow_tf32`: cuDNN's switch, which is off by default.
- `modes`: which layers are in training mode. By default all are.
"""


@dataclass(frozen=True)
class Snippet:
    """Lines of Python, or one expression, and what they need from the script around them."""

    lines: str
    """The text, without indentation. Anything that a user wrote must go in through `repr`."""
    imports: tuple[str, ...] = ()
    """Whole statements, such as `from functools import partial`."""
    helpers: tuple[Helper, ...] = ()
    """What is copied into the script, with the definitions and imports that it uses in turn."""
    constants: Mapping[str, object] = field(default_factory=dict)
    """Values that the top of the script defines, by name."""
    reads: tuple[Variable, ...] = ()
    sets: tuple[Variable, ...] = ()
    scores: tuple[str, ...] = ()
    """The validation scores that the lines look up in `scores`."""
    draws_random_numbers: bool = False
    """Whether lines in the place `batch` may draw from the global random generators."""
    includes: tuple["Snippet", ...] = ()
    """Snippets whose text is part of `lines`. Whatever they need, this one needs too."""

    def walk(self) -> Iterator["Snippet"]:
        """This snippet, and all that it includes."""
        yield self
        for included in self.includes:
            yield from included.walk()


def join(*snippets: Snippet) -> Snippet:
    """One snippet with the lines of all, in order."""
    lines = "\n".join(snippet.lines for snippet in snippets if snippet.lines)
    return Snippet(lines, includes=snippets)


def card_lines(code: Mapping[Place, Snippet]) -> dict[Place, str]:
    """A trick's lines as its card shows them, with the source of the helpers that it names."""
    lines = {place: snippet.lines for place, snippet in code.items()}
    helpers = dict.fromkeys(helper for snippet in code.values() for helper in snippet.helpers)
    definitions = [inspect.getsource(helper).rstrip() for helper in helpers if callable(helper)]
    if "helpers" in lines:
        definitions.append(lines["helpers"])
    if definitions:
        lines["helpers"] = "\n\n\n".join(definitions)
    return lines


def load_class(file: str, name: str, *folders: str) -> Any:
    """Loads a class or a function from a Python file of your own, which imports from `folders`."""
    sys.path[:0] = folders
    sys.path.append(str(Path(file).parent))
    return runpy.run_path(file)[name]


def import_class(module: str, name: str, *folders: str) -> Any:
    """Imports a class or a function from a package, which lies in `folders` or is installed."""
    sys.path[:0] = folders
    return getattr(importlib.import_module(module), name)
