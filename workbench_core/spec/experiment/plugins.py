"""Finds the tricks, losses and metrics in a user's Python file, by reading it: nothing runs."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import Options, option
from workbench_core.spec.catalog.registry import Registry
from workbench_core.spec.catalog.tricks import OWN_TRICKS_FOLLOW, TRICKS, Card, TrickEntry
from workbench_core.spec.experiment.user_code import read_source

HOOKS = ("setup", "change_batch", "loss", "metric", "before_update", "after_step")
_KINDS = {"bool": bool, "int": int, "float": float, "str": str}
_ON_CROSS_ENTROPY = ("class_weights", "label_smoothing", "mixup", "cutmix")
_HEADINGS = {"Helps": "helps", "Hurts": "hurts", "Trap": "trap"}


@dataclass(frozen=True, kw_only=True)
class OwnTrickEntry(TrickEntry):
    file: Path
    class_name: str
    hooks: tuple[str, ...]
    docstring: str

    @cached_property
    def card(self) -> Card:
        does, *rest = re.split(rf"^({'|'.join(_HEADINGS)}):", self.docstring, flags=re.MULTILINE)
        parts = {
            _HEADINGS[heading]: text for heading, text in zip(rest[::2], rest[1::2], strict=True)
        }
        parts["does"] = does.strip() or f"{self.class_name}, from {self.file.name}."
        return Card(**{name: " ".join(text.split()) for name, text in parts.items()})


def trick_catalog(files: tuple[str, ...], copies: Mapping[str, str]) -> Registry[TrickEntry]:
    """Our tricks and those in `files`. A text in `copies` stands in for the file of that name."""
    if not files:
        return TRICKS
    try:
        texts = [copies[f].encode() if f in copies else read_source(Path(f)) for f in files]
        return _catalog(tuple(zip(files, texts, strict=True)))
    except InputError as error:
        raise InputError(str(error), "plugins") from None


@lru_cache(maxsize=32)
def _catalog(files: tuple[tuple[str, bytes], ...]) -> Registry[TrickEntry]:
    own: dict[str, TrickEntry] = {}
    losses: list[str] = []
    for name, source in files:
        for found in _classes(Path(name), source):
            entry = _entry(Path(name), found, losses)
            if entry.name in own or entry.name in TRICKS:
                raise InputError(
                    f"There is already a trick '{entry.name}'. Rename {found.name} in {name}."
                )
            own[entry.name] = entry
            losses += [entry.name] * ("loss" in entry.hooks)
    ours = list(TRICKS)
    place = 1 + ours.index(TRICKS.get(OWN_TRICKS_FOLLOW))
    return Registry("trick", *ours[:place], *own.values(), *ours[place:])


def _classes(file: Path, source: bytes) -> list[ast.ClassDef]:
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Fix the file.") from None
    classes: dict[str, ast.ClassDef] = {}
    for node in (node for node in body if isinstance(node, ast.ClassDef)):
        for base in filter(None, (classes.get(ast.unparse(each)) for each in node.bases)):
            own = int(ast.get_docstring(node) is not None)
            node.body[own:own] = [ast.Pass(), *base.body, ast.Pass()]  # What it inherits.
            node.decorator_list = node.decorator_list or base.decorator_list
        classes[node.name] = node
    found = [
        node
        for node in body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_") and _hooks(node)
    ]
    if not found:
        raise InputError(
            f"{file} has no class with any of the methods {', '.join(HOOKS)}. Add one."
        )
    return found


def _hooks(found: ast.ClassDef) -> tuple[str, ...]:
    methods = {node.name for node in found.body if isinstance(node, ast.FunctionDef)}
    return tuple(hook for hook in HOOKS if hook in methods)


def _entry(file: Path, found: ast.ClassDef, losses: list[str]) -> OwnTrickEntry:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", found.name).lower()
    fields: dict[str, Any] = dict(_fields(file, found))
    if fields and not any("dataclass" in ast.unparse(each) for each in found.decorator_list):
        raise InputError(f"{found.name} in {file} has options, so it needs @dataclass above it.")
    conflicts = []
    if "loss" in (hooks := _hooks(found)):
        conflicts += [(other, "a run has one loss.") for other in losses]
        why = f"{found.name} replaces the cross-entropy that the other one changes."
        conflicts += [(other, why) for other in _ON_CROSS_ENTROPY]
    return OwnTrickEntry(
        name,
        name.replace("_", " ").capitalize(),
        "workbench_core.backend.tricks.own:Own",
        create_model(found.name, __base__=Options, **fields),
        group="Your own",
        branch="setup" not in hooks,
        conflicts=tuple(conflicts),
        file=file,
        class_name=found.name,
        hooks=hooks,
        docstring=ast.get_docstring(found) or "",
    )


def _fields(file: Path, found: ast.ClassDef) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """Each annotated attribute is an option, and a string below it is its help."""
    for node, below in pairwise([*found.body, None]):
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target))[0] != "_":
            try:
                kind, default = _kind(node.annotation), ast.literal_eval(node.value or "")
                help = f"An option of {found.name}."
                if isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant):
                    help = " ".join(str(below.value.value).split())
                if hasattr(Options, name):
                    raise InputError(
                        f"{file}, line {node.lineno}: the name '{name}' is taken. Rename "
                        "the option."
                    )
                field: Any = {name: (kind, option(default, help))}
                alone = create_model("Alone", __base__=Options, **field)(**{name: default})
            except (KeyError, ValueError, SyntaxError, TypeError):
                raise InputError(
                    f"{file}, line {node.lineno}: an option is a bool, int, float, str or Literal "
                    f"with a plain default of that type, such as '{name}: float = 0.1'. Start "
                    "other attributes with '_'."
                ) from None
            yield name, (kind, option(getattr(alone, name), help))


def _kind(annotation: ast.expr) -> Any:
    if isinstance(annotation, ast.Subscript) and ast.unparse(annotation.value).endswith("Literal"):
        return Literal[ast.literal_eval(annotation.slice)]
    return _KINDS[ast.unparse(annotation)]
