"""A model as an experiment states it: a template, a drawn graph, or a model to import."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.layer_options import Embedding, Module, TokenEmbedding
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.catalog.options import Auto, Options, as_table, option
from workbench_core.spec.catalog.providers import (
    GRAPHS,
    PROVIDERS,
    ProviderEntry,
    describe_imports,
    names_hub_weights,
    provider_of,
)
from workbench_core.spec.experiment.model_folders import (
    classes_in,
    split_folder,
    with_absolute_folder,
)
from workbench_core.spec.experiment.nodes import INPUT, Node, parse_nodes, walk
from workbench_core.spec.experiment.user_code import absolute, absolute_reference, split_reference

MODEL_FOR_ROWS = "mlp"
"""The bundled model that takes rows of features, and signals."""
MODEL_FOR_IDS = "embedding-mlp"
ALL_OUTPUTS = "all"
FOR_IMPORTED_MODELS = ("arguments", "output", "one_logit", "batch_norm")
"""The options that a graph does not have."""
FOR_SAVED_MODELS = ("config", "own_code")
"""The options of a model that comes with a config.json. They are written down only if set."""


class ModelOptions(Options):
    """The keys of `[model]`, apart from `nodes` and `replace`."""

    source: str = option(
        "small-cnn",
        f"The name of a template, or a model to import as {describe_imports()}.",
        editor="none",
    )
    pretrained: bool | Auto | str = option(
        "auto",
        "The weights to start from: true downloads them, false starts from random weights, and a "
        "path reads a .safetensors, .pth, .ckpt or run file. 'auto' downloads them only if "
        "the source names weights, as hf:NAME and timm:resnet18.a1_in1k do.",
        editor="weights",
    )
    arguments: dict[str, bool | int | float | str] = option(
        {}, "Keyword arguments for the constructor of an imported model, such as drop_rate."
    )
    pretrained_prefix: str = option(
        "auto",
        "What the keys of the wanted weights start with in a pretrained file, such as "
        "'state_dict.model.'. Add '-> backbone.' to load them into that part of the model. 'auto' "
        "finds where they fit best.",
        advanced=True,
    )
    inputs: tuple[str, ...] = option(
        (),
        "Which of a Dataset's inputs the model takes, in the order of its forward: their keys, or "
        "their positions from 0. If it is empty, they are matched by name, or else by position.",
        advanced=True,
    )
    output: str = option(
        "auto",
        "Which of an imported model's outputs is the prediction: a key, field or position from 0. "
        "'all' trains each member of a tuple. 'auto' goes by their names and shapes.",
        advanced=True,
    )
    ends_with: Literal["logits", "softmax", "sigmoid"] = option(
        "logits",
        "If the model ends in a softmax or a sigmoid, say so here. It is then undone for the loss, "
        "which takes logits.",
        advanced=True,
    )
    one_logit: Literal["keep", "replace"] = option(
        "keep",
        "For an imported model that tells two classes apart with one logit: train it as it is, or "
        "replace its head by one with two outputs.",
        advanced=True,
    )
    batch_norm: Auto | Literal["frozen", "live"] = option(
        "auto",
        "Whether an imported model's BatchNorm2d layers keep their statistics and weights. 'auto' "
        "freezes them in a pretrained detector if torchvision does.",
        label="BatchNorm",
        advanced=True,
    )
    config: str = option(
        "auto",
        "The text of a Hugging Face model's config.json. 'auto' reads it from the source, and the "
        "run records it.",
        editor="none",
    )
    own_code: dict[str, str] = option(
        {},
        "The classes of a Hugging Face model that has code of its own, as in AutoModelForCausalLM "
        "= 'file.py:Class'. If it is empty, it is filled in from the folder's config.json.",
        editor="none",
    )


@dataclass(frozen=True)
class ModelSpec:
    """One model of an experiment, checked as far as is possible without torch."""

    source: str | None
    """The value of `model.source`, or None for a drawn graph."""
    nodes: tuple[Node, ...]
    """The nodes of a drawn graph or of a template. An imported model has none."""
    options: ModelOptions
    replace: tuple[tuple[str, Node], ...] = ()
    """For an imported model: dotted paths or types, each with the layer that takes its place."""

    @classmethod
    def parse(
        cls, table: object, where: str, folder: Path | None = None, default: str = "small-cnn"
    ) -> Self:
        """Checks the table at the key `where`. Relative paths in it start at `folder`."""
        rest = dict(as_table(table, where))
        _check_keys(list(rest), where)
        node_tables = rest.pop("nodes", None)
        replace = _parse_replacements(rest.pop("replace", {}), f"{where}.replace", folder)
        _write_positions_as_text(rest)
        options = ModelOptions.parse({"source": default} | rest, where)
        if isinstance(options.pretrained, str) and options.pretrained != "auto":
            file = absolute(options.pretrained, folder, f"{where}.pretrained")
            options = options.model_copy(update={"pretrained": file})
        if node_tables is not None:
            spec = cls(None, parse_nodes(node_tables, f"{where}.nodes", folder), options, replace)
        else:
            options = _with_folder_resolved(options, folder, where)
            provider = provider_of(options.source, f"{where}.source")
            if provider.runs_user_file:
                source = absolute_reference(options.source, folder, f"{where}.source")
                options = options.model_copy(update={"source": source})
            spec = cls(options.source, _template_nodes(provider, options.source), options, replace)
        spec._check_options(where)
        return spec

    def _check_options(self, where: str) -> None:
        defaults = ModelOptions()
        is_set = {"replace": bool(self.replace)}
        for key in FOR_IMPORTED_MODELS:
            is_set[key] = getattr(self.options, key) != getattr(defaults, key)
        for key, given in is_set.items():
            if given and not self.imported:
                raise InputError(
                    f"{where}.{key} is for imported models. In a graph, change the nodes.",
                    f"{where}.{key}",
                )
        for key in FOR_SAVED_MODELS:
            is_given = getattr(self.options, key) != getattr(defaults, key)
            if is_given and not self.provider.takes_folders:
                raise InputError(
                    f"{where}.{key} is for Hugging Face models. Remove it.", f"{where}.{key}"
                )
        if self.options.pretrained_prefix != "auto" and not isinstance(self.weights, Path):
            raise InputError(
                f"{where}.pretrained_prefix is for weights in a file. Set it to auto.",
                f"{where}.pretrained_prefix",
            )
        if self.weights == "hub" and not self.provider.has_hub:
            *others, last = (entry.name for entry in PROVIDERS if entry.has_hub)
            with_hub = f"{', '.join(others)} and {last}"
            raise InputError(
                f"Only {with_hub} models have weights on a hub. Set {where}.pretrained "
                "to a file, or to false.",
                f"{where}.pretrained",
            )

    @property
    def provider(self) -> ProviderEntry:
        return GRAPHS if self.source is None else provider_of(self.source)

    @property
    def imported(self) -> bool:
        """Whether code makes the model, so that it has no nodes to edit."""
        return self.source is not None and not self.nodes

    @property
    def folder(self) -> Path | None:
        """The folder that holds the model's configuration and weights, if its source names one."""
        parts = split_folder(self.source or "")
        return Path(parts[1]) if parts else None

    @property
    def weights(self) -> Path | Literal["hub"] | None:
        """Where the pretrained weights come from, if the model starts from any."""
        pretrained = self.options.pretrained
        if pretrained == "auto":
            pretrained = self.imported and names_hub_weights(str(self.source))
        if isinstance(pretrained, str):
            return Path(pretrained)
        return "hub" if pretrained else None

    @property
    def embedded_ids(self) -> int | None:
        """How many ids it can look up, if it is a graph whose first weights are an embedding."""
        counts = list(_embedding_counts(self.nodes))
        return min(counts) if counts else None

    @property
    def needs_vocabulary(self) -> bool:
        """Whether it is a graph with an embedding that a tokenizer must size."""
        return any(
            isinstance(node.arguments, Embedding | TokenEmbedding)
            and node.arguments.count == "vocabulary"
            for _, node in walk(self.nodes)
        )

    @property
    def may_take_ids(self) -> bool:
        """False for a graph that has neither an embedding first nor any code of the user's."""
        has_embedding = self.embedded_ids is not None or self.needs_vocabulary
        return self.imported or has_embedding or bool(self.python_files())

    def python_files(self) -> list[Path]:
        """The user's files that building the model runs. The model's own file is the last."""
        nodes = [node for _, node in (*walk(self.nodes), *self.replace)]
        sources = [node.arguments.source for node in nodes if isinstance(node.arguments, Module)]
        sources += dict.fromkeys(self.options.own_code.values())
        if self.imported and self.provider.runs_user_file:
            sources.append(str(self.source))
        return [reference[0] for reference in map(split_reference, sources) if reference]

    def to_table(self) -> dict[str, Any]:
        """The TOML table that `parse` reads back as an equal spec."""
        table = self.options.to_table()
        for key in FOR_SAVED_MODELS:
            if table[key] == ModelOptions.model_fields[key].default:
                del table[key]
        if self.imported:
            table["replace"] = {
                pattern: {"op": node.op, **node.argument_table()} for pattern, node in self.replace
            }
            return table
        for key in FOR_IMPORTED_MODELS:
            del table[key]
        if self.source is None:
            del table["source"]
            table["nodes"] = [node.to_table() for node in self.nodes]
        return table


def _with_folder_resolved(options: ModelOptions, start: Path | None, where: str) -> ModelOptions:
    """Makes a model's folder absolute, and names the classes in it that would run."""
    source = with_absolute_folder(options.source, start, f"{where}.source")
    own_code = {
        role: absolute_reference(reference, start, f"{where}.own_code")
        for role, reference in options.own_code.items()
    }
    if not own_code and options.config == "auto" and (parts := split_folder(source)):
        own_code = classes_in(Path(parts[1]))
    return options.model_copy(update={"source": source, "own_code": own_code})


def _embedding_counts(nodes: tuple[Node, ...]) -> Iterator[int]:
    """Of each embedding that reads the graph's input, perhaps reshaped or inside a block."""
    reading = {INPUT}
    for node in nodes:
        if reading.isdisjoint(node.inputs):
            continue
        if isinstance(node.arguments, Embedding | TokenEmbedding):
            if node.arguments.count != "vocabulary":
                yield node.arguments.count
        elif LAYERS.get(node.op).family == "shape":
            reading.add(node.id)
        yield from _embedding_counts(node.nodes)


def _write_positions_as_text(table: dict[str, Any]) -> None:
    """`output` and `inputs` hold names, but a position may be written without quotes."""
    if type(table.get("output")) is int:
        table["output"] = str(table["output"])
    if isinstance(table.get("inputs"), list):
        table["inputs"] = [str(each) if type(each) is int else each for each in table["inputs"]]


def _check_keys(keys: list[str], where: str) -> None:
    if "nodes" in keys and "source" in keys:
        raise InputError(f"'{where}' has both a source and nodes. Remove one.", where)
    known = ("nodes", "replace", *ModelOptions.model_fields)
    for key in keys:
        if key not in known:
            hint = suggest(key, known)
            raise InputError(f"Unknown key '{where}.{key}'. {hint}", f"{where}.{key}")


def _template_nodes(provider: ProviderEntry, source: str) -> tuple[Node, ...]:
    if provider.graph_file is None:
        return ()
    return _read_graph(provider.graph_file(source))


@cache
def _read_graph(file: Path) -> tuple[Node, ...]:
    return parse_nodes(tomllib.loads(file.read_text("utf-8"))["nodes"], "nodes")


def _parse_replacements(
    table: object, where: str, folder: Path | None
) -> tuple[tuple[str, Node], ...]:
    replacements = []
    for pattern, value in as_table(table, where).items():
        key = f"{where}.{pattern}"
        layer = {"op": value} if isinstance(value, str) else as_table(value, key)
        if "op" not in layer:
            raise InputError(f"{key} needs an op. Put a dotted path in quotes.", where)
        node = Node.parse({**layer, "id": "layer"}, INPUT, where, folder)
        if LAYERS.get(node.op).min_inputs != 1 or node.op in ("block", "output"):
            raise InputError(
                f"{key} must be a single layer with one input, not '{node.op}'.", where
            )
        replacements.append((pattern, node))
    return tuple(replacements)
