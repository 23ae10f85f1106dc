"""A model as the experiment states it: a template, a drawn graph, or one to import."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.layer_options import Module
from workbench_core.spec.catalog.options import Auto, Options, as_table, option
from workbench_core.spec.catalog.tasks import CODED_MODELS
from workbench_core.spec.experiment.nodes import Node, parse_nodes, walk
from workbench_core.spec.experiment.user_code import absolute, absolute_reference, split_reference

LIBRARIES = ("torchvision:", "timm:")


class ModelOptions(Options):
    source: str = option(
        "small-cnn",
        "A template, 'torchvision:NAME', 'timm:NAME' or 'file.py:Class'.",
        editor="none",
    )
    pretrained: bool | Auto | str = option(
        "auto",
        "true for the hub's weights, false for none, or a .safetensors, .pth or run file. 'auto' "
        "is true where the source names weights after a dot, as timm:resnet18.a1_in1k does.",
        editor="weights",
    )
    arguments: dict[str, bool | int | float | str] = option(
        {}, "For an imported model's constructor, such as drop_rate."
    )


@dataclass(frozen=True)
class ModelSpec:
    source: str | None
    """None for a drawn graph."""
    nodes: tuple[Node, ...]
    """Those of the graph or of the template; none for an imported model."""
    options: ModelOptions
    replace: tuple[tuple[str, Node], ...] = ()
    """For an imported model: dotted paths or types, each with the layer that takes its place."""

    @classmethod
    def parse(
        cls, table: Any, where: str, folder: Path | None = None, default: str = "small-cnn"
    ) -> Self:
        rest = dict(as_table(table, where))
        if "nodes" in rest and "source" in rest:
            raise InputError(f"'{where}' has both a source and nodes. Remove one.", where)
        for key in rest:
            if key not in (known := ("nodes", "replace", *ModelOptions.model_fields)):
                raise InputError(
                    f"Unknown key '{where}.{key}'. {suggest(key, known)}", f"{where}.{key}"
                )
        drawn, replace = (
            rest.pop("nodes", None),
            _replacements(rest.pop("replace", {}), where, folder),
        )
        options = ModelOptions.parse({"source": default} | rest, where)
        if not isinstance(options.pretrained, bool) and options.pretrained != "auto":
            file = absolute(options.pretrained, folder, f"{where}.pretrained")
            options = options.model_copy(update={"pretrained": file})
        source = options.source
        if drawn is not None:
            spec = cls(None, parse_nodes(drawn, f"{where}.nodes", folder), options, replace)
        elif source.startswith(LIBRARIES) or source in CODED_MODELS:
            spec = cls(source, (), options, replace)
        elif split_reference(source):
            source = absolute_reference(source, folder, f"{where}.source")
            spec = cls(source, (), options.model_copy(update={"source": source}), replace)
        elif source in bundled.models():
            spec = cls(source, _template(source), options, replace)
        else:
            hint = (
                f"{suggest(source, [*bundled.models(), *CODED_MODELS])} Or import "
                "torchvision:NAME, timm:NAME "
                "or file.py:Class."
            )
            raise InputError(f"Unknown model '{source}'. {hint}", f"{where}.source")
        spec._check(where)
        return spec

    def _check(self, where: str) -> None:
        for key, given in (("replace", self.replace), ("arguments", self.options.arguments)):
            if given and not self.imported:
                raise InputError(
                    f"{where}.{key} is for imported models. In a graph, change the nodes.",
                    f"{where}.{key}",
                )
        if self.weights == "hub" and not (self.source or "").startswith(LIBRARIES):
            raise InputError(
                f"Only torchvision and timm models have weights on a hub. Set {where}.pretrained "
                "to a file, or to false.",
                f"{where}.pretrained",
            )

    @property
    def imported(self) -> bool:
        return self.source is not None and not self.nodes

    @property
    def weights(self) -> Path | Literal["hub"] | None:
        wanted, source = self.options.pretrained, self.source or ""
        if wanted == "auto":
            wanted = source.startswith(LIBRARIES) and "." in source
        return Path(wanted) if isinstance(wanted, str) else "hub" if wanted else None

    def python_files(self) -> list[Path]:
        nodes = [*(node for _, node in walk(self.nodes)), *(node for _, node in self.replace)]
        sources = [n.arguments.source for n in nodes if isinstance(n.arguments, Module)]
        if self.imported and not str(self.source).startswith(LIBRARIES):
            sources.append(str(self.source))
        return [reference[0] for reference in map(split_reference, sources) if reference]

    def to_table(self) -> dict[str, Any]:
        table = self.options.to_table()
        if self.imported:
            layers = {
                key: {"op": node.op, **node.arguments.to_table()} for key, node in self.replace
            }
            return table | {"replace": layers}
        del table["arguments"]
        if self.source is None:
            del table["source"]
            table["nodes"] = [node.to_table() for node in self.nodes]
        return table


@cache
def _template(name: str) -> tuple[Node, ...]:
    return parse_nodes(tomllib.loads(bundled.models()[name].read_text("utf-8"))["nodes"], "nodes")


def _replacements(table: Any, where: str, folder: Path | None) -> tuple[tuple[str, Node], ...]:
    found, where = [], f"{where}.replace"
    for key, layer in as_table(table, where).items():
        layer = {"op": layer} if isinstance(layer, str) else as_table(layer, f"{where}.{key}")
        if "op" not in layer:
            raise InputError(f"{where}.{key} needs an op. Put a dotted path in quotes.", where)
        node = Node.parse({**layer, "id": "layer"}, "input", where, folder)
        if node.op in ("block", "input", "output", "add", "multiply", "concat"):
            raise InputError(
                f"{where}.{key} must be a single layer with one input, not '{node.op}'.", where
            )
        found.append((key, node))
    return tuple(found)
