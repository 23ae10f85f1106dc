"""Finds the tricks, losses and metrics in a user's Python file, without running the file."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from workbench_core.errors import InputError
from workbench_core.spec.catalog.cards import Card
from workbench_core.spec.catalog.options import Options, option
from workbench_core.spec.catalog.registry import Registry
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import PLUGINS_FOLLOW, TRICKS
from workbench_core.spec.experiment.user_code import read_source

HOOKS = ("setup", "change_batch", "loss", "metric", "before_update", "after_step")
"""The methods that make a class a plugin."""
_OPTION_TYPES = {"bool": bool, "int": int, "float": float, "str": str}
_CARD_HEADING = re.compile(r"^(Helps|Hurts|Trap):", re.MULTILINE)
_RESERVED_NAMES = """
    accumulation amp anomaly best_weights channels_last checkpointing class_weights clipping
    compile cudnn_benchmark cutmix ddp deterministic early_stopping ema empty_cache
    forget_zero_grad freeze fused_optimizer gradient_hooks histograms inference_mode init
    inplace label_smoothing layer_rates lr_finder memory_summary mixup no_decay overfit_batch
    per_sample_gradients profiler schedule seeds set_to_none sync_timing tensorboard tf32
"""
"""The tricks of the first release. Any later one gives way to a user's trick of the same name, so
that adding a trick never breaks their files or their runs."""
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True, kw_only=True)
class PluginEntry(TrickEntry):
    """The catalog's entry for one class in a user's file."""

    file: Path
    class_name: str
    hooks: tuple[str, ...]
    """The methods in `HOOKS` that the class defines."""
    docstring: str

    @cached_property
    def card(self) -> Card:
        summary, *headings_and_texts = _CARD_HEADING.split(self.docstring)
        parts = {"does": summary.strip() or f"{self.class_name}, from {self.file.name}."}
        headings = headings_and_texts[::2]
        texts = headings_and_texts[1::2]
        for heading, text in zip(headings, texts, strict=True):
            parts[heading.lower()] = text
        return Card(**{name: _on_one_line(text) for name, text in parts.items()}, lessons=())


def trick_catalog(files: tuple[str, ...], copies: Mapping[str, str]) -> Registry[TrickEntry]:
    """The built-in tricks and those in `files`. A text in `copies` stands in for that file."""
    if not files:
        return TRICKS
    try:
        sources = []
        for file in files:
            source = copies[file].encode() if file in copies else read_source(Path(file))
            sources.append((file, source))
        return _catalog_with(tuple(sources))
    except InputError as error:
        raise InputError(str(error), "plugins") from None


@lru_cache(maxsize=32)
def _catalog_with(sources: tuple[tuple[str, bytes], ...]) -> Registry[TrickEntry]:
    plugins: dict[str, PluginEntry] = {}
    for file, source in sources:
        for definition in _plugin_classes(Path(file), source):
            earlier_losses = [name for name, entry in plugins.items() if "loss" in entry.hooks]
            entry = _entry_for(Path(file), definition, earlier_losses)
            if entry.name in plugins or entry.name in _RESERVED_NAMES.split():
                raise InputError(
                    f"There is already a trick '{entry.name}'. Rename {definition.name} in {file}."
                )
            plugins[entry.name] = entry
    built_in = [entry for entry in TRICKS if entry.name not in plugins]
    position = built_in.index(TRICKS.get(PLUGINS_FOLLOW)) + 1
    return Registry("trick", *built_in[:position], *plugins.values(), *built_in[position:])


def _plugin_classes(file: Path, source: bytes) -> list[ast.ClassDef]:
    """The file's public classes that have a hook, each with what it inherits within the file."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Fix the file.") from None
    classes: dict[str, ast.ClassDef] = {}
    plugins = []
    for definition in statements:
        if not isinstance(definition, ast.ClassDef):
            continue
        for base in definition.bases:
            if ast.unparse(base) in classes:
                _inherit(definition, classes[ast.unparse(base)])
        classes[definition.name] = definition
        if not definition.name.startswith("_") and _hooks_of(definition):
            plugins.append(definition)
    if not plugins:
        methods = ", ".join(HOOKS)
        raise InputError(f"{file} has no class with any of the methods {methods}. Add one.")
    return plugins


def _inherit(definition: ast.ClassDef, base: ast.ClassDef) -> None:
    """Copy the base's statements into the class, after its docstring and before its own."""
    position = 0 if ast.get_docstring(definition) is None else 1
    # Each `pass` keeps a string from being read as the docstring or the help of something else.
    definition.body[position:position] = [ast.Pass(), *base.body, ast.Pass()]
    if not definition.decorator_list:
        definition.decorator_list = base.decorator_list


def _hooks_of(definition: ast.ClassDef) -> tuple[str, ...]:
    methods = {node.name for node in definition.body if isinstance(node, ast.FunctionDef)}
    return tuple(hook for hook in HOOKS if hook in methods)


def _entry_for(file: Path, definition: ast.ClassDef, earlier_losses: list[str]) -> PluginEntry:
    name = _WORD_BOUNDARY.sub("_", definition.name).lower()
    hooks = _hooks_of(definition)
    conflicts = []
    if "loss" in hooks:
        conflicts += [(other, "a run has one loss.") for other in earlier_losses]
        reason = f"{definition.name} replaces the cross-entropy that the other one changes."
        others = tricks_with(Trait.CHANGES_CROSS_ENTROPY)
        conflicts += [(other.name, reason) for other in others if other.name != name]
    # `metric` sees the validation samples, and any other method could act on what it saw.
    follows_validation = "metric" in hooks and len(hooks) > 1
    return PluginEntry(
        name,
        name.replace("_", " ").capitalize(),
        "workbench_core.backend.tricks.plugin:Plugin",
        _options_of(file, definition),
        group="Your own",
        branch="setup" not in hooks,
        traits=(Trait.FOLLOWS_VALIDATION,) if follows_validation else (),
        conflicts=tuple(conflicts),
        file=file,
        class_name=definition.name,
        hooks=hooks,
        docstring=ast.get_docstring(definition) or "",
    )


@dataclass(frozen=True)
class _DeclaredOption:
    annotation: object
    default: object
    help: str


def _options_of(file: Path, definition: ast.ClassDef) -> type[Options]:
    """Each public annotated attribute is an option, and a string below it is its help."""
    declared = {}
    for statement, following in pairwise([*definition.body, None]):
        if not isinstance(statement, ast.AnnAssign):
            continue
        name = ast.unparse(statement.target)
        if name.startswith("_"):
            continue
        help = f"An option of {definition.name}."
        if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
            help = _on_one_line(str(following.value.value))
        declared[name] = _parse_option(file, statement, name, help)
    decorators = [ast.unparse(decorator) for decorator in definition.decorator_list]
    if declared and not any("dataclass" in decorator for decorator in decorators):
        raise InputError(
            f"{definition.name} in {file} has options, so it needs @dataclass above it."
        )
    return _options_class(definition.name, declared)


def _parse_option(file: Path, statement: ast.AnnAssign, name: str, help: str) -> _DeclaredOption:
    location = f"{file}, line {statement.lineno}"
    try:
        annotation = _parse_annotation(statement.annotation)
        default = ast.literal_eval(statement.value or "")
        if hasattr(Options, name):
            raise InputError(f"{location}: the name '{name}' is taken. Rename the option.")
        # pydantic checks no defaults, so this one is passed as a value. That also turns 1 into 1.0.
        checker = _options_class("Checker", {name: _DeclaredOption(annotation, default, help)})
        default = getattr(checker(**{name: default}), name)
    except (KeyError, ValueError, SyntaxError, TypeError):
        raise InputError(
            f"{location}: an option is a bool, int, float, str or Literal with a plain default of "
            f"that type, such as '{name}: float = 0.1'. Start other attributes with '_'."
        ) from None
    return _DeclaredOption(annotation, default, help)


def _parse_annotation(annotation: ast.expr) -> object:
    if isinstance(annotation, ast.Subscript) and ast.unparse(annotation.value).endswith("Literal"):
        return Literal[ast.literal_eval(annotation.slice)]
    return _OPTION_TYPES[ast.unparse(annotation)]


def _options_class(class_name: str, declared: Mapping[str, _DeclaredOption]) -> type[Options]:
    fields: dict[str, Any] = {
        name: (each.annotation, option(each.default, each.help)) for name, each in declared.items()
    }
    return create_model(class_name, __base__=Options, **fields)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
