"""Copies definitions from our own modules into a script, with whatever they depend on."""

import ast
import inspect
import re
import symtable
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType

from workbench_core.backend.export.imports import Import, imports_in
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Helper

_OUR_PACKAGE = "workbench_core"
_NAMESPACE = Import("types", "SimpleNamespace")
"""A script passes options as these, so annotations that name a class of options say so."""
_CHECKER_COMMENT = re.compile(r"  # (type: ignore|noqa).*")

Address = tuple[ModuleType, str]
"""A module, and a name at its top level."""


@dataclass(frozen=True)
class Definition:
    """A top-level function, class or assignment, as it stands in a script."""

    names: tuple[str, ...]
    text: str
    is_assignment: bool
    imports: frozenset[Import]
    dependencies: tuple[Address, ...]


class Copier:
    """Collects definitions for one script, and hands out each only once."""

    def __init__(self) -> None:
        self.imports: set[Import] = set()
        """What the definitions copied so far use from other packages."""
        self.copied: dict[str, Definition] = {}

    def copy(self, helpers: Iterable[Helper]) -> str:
        """The source of the helpers that are new to the script, each after what it uses."""
        definitions = [each for helper in helpers for each in self._visit(_address_of(helper))]
        text = ""
        for index, definition in enumerate(definitions):
            if index > 0:
                side_by_side = definition.is_assignment and definitions[index - 1].is_assignment
                text += "\n" if side_by_side else "\n\n\n"
            text += definition.text
        return text

    def _visit(self, address: Address) -> Iterator[Definition]:
        module, name = address
        definition = _definition(module, name)
        if name in self.copied:
            if self.copied[name].text != definition.text:
                raise ValueError(f"A script cannot hold two helpers that are both named {name}.")
            return
        self.copied.update(dict.fromkeys(definition.names, definition))
        self.imports |= definition.imports
        for dependency in definition.dependencies:
            yield from self._visit(dependency)
        yield definition


def _address_of(helper: Helper) -> Address:
    if isinstance(helper, tuple):
        return _follow_imports(*helper)
    return sys.modules[helper.__module__], helper.__name__


class _Source:
    """The top level of one of our modules."""

    def __init__(self, module: ModuleType) -> None:
        text = inspect.getsource(module)
        self.lines = text.split("\n")
        self.imports: dict[str, Import] = {}
        self.statements: dict[str, ast.stmt] = {}
        for node in ast.parse(text).body:
            self.imports.update({each.bound_name: each for each in imports_in(node)})
            self.statements.update(dict.fromkeys(_names_defined_by(node), node))


_source_of = cache(_Source)


def _names_defined_by(node: ast.stmt) -> tuple[str, ...]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return (node.name,)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        names = (each for each in ast.walk(target) if isinstance(each, ast.Name))
        return tuple(name.id for name in names if isinstance(name.ctx, ast.Store))
    return ()


def _is_ours(imported: Import) -> bool:
    return imported.module.partition(".")[0] == _OUR_PACKAGE


def _follow_imports(module: ModuleType, name: str) -> Address:
    """Where a name is defined that `module` may only have imported."""
    imported = _source_of(module).imports.get(name)
    if imported is None:
        return module, name
    return _follow_imports(import_module(imported.module), imported.member)


@cache
def _definition(module: ModuleType, name: str) -> Definition:
    source = _source_of(module)
    statement = source.statements[name]
    imports: set[Import] = set()
    dependencies: list[Address] = []
    new_spellings: dict[ast.expr, str] = {}
    for node, used_name in _global_references(statement, module):
        imported = source.imports.get(used_name)
        if imported is not None and not _is_ours(imported):
            imports.add(imported)
            continue
        if isinstance(node, ast.Attribute):  # Such as `keyed.uniform`. A script is one module.
            home, own_name = _follow_imports(getattr(module, used_name), node.attr)
        else:
            home, own_name = _follow_imports(module, used_name)
        value = getattr(home, own_name)
        if isinstance(value, type) and issubclass(value, Options):
            imports.add(_NAMESPACE)
            new_spellings[node] = _NAMESPACE.member
        else:
            dependencies.append((home, own_name))
            if own_name != used_name:
                new_spellings[node] = own_name
    return Definition(
        names=_names_defined_by(statement),
        text=_text_of(statement, source.lines, new_spellings),
        is_assignment=isinstance(statement, ast.Assign | ast.AnnAssign),
        imports=frozenset(imports),
        dependencies=tuple(dependencies),
    )


def _global_references(statement: ast.stmt, module: ModuleType) -> Iterator[tuple[ast.expr, str]]:
    """Each use of a top-level name. For a module of ours, the node includes the attribute."""
    source = _source_of(module)
    names = _globals_read_by(statement) & {*source.imports, *source.statements}
    our_modules = {
        name
        for name in names & set(source.imports)
        if _is_ours(source.imports[name]) and inspect.ismodule(getattr(module, name))
    }
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute):
            if isinstance(node.value, ast.Name) and node.value.id in our_modules:
                yield node, node.value.id
        elif isinstance(node, ast.Name) and node.id in names - our_modules:
            yield node, node.id


def _globals_read_by(statement: ast.stmt) -> set[str]:
    tables = [symtable.symtable(ast.unparse(statement), "helper", "exec")]
    names = set()
    while tables:
        table = tables.pop()
        tables += table.get_children()
        for symbol in table.get_symbols():
            if symbol.is_global() and symbol.is_referenced():
                names.add(symbol.get_name())
    return names


def _text_of(statement: ast.stmt, module_lines: list[str], spellings: dict[ast.expr, str]) -> str:
    """The statement with its decorators and comments, and with some names spelled anew."""
    lines = list(module_lines)
    # From right to left, so that each change leaves the remaining columns as they are.
    for node in sorted(spellings, key=lambda each: each.col_offset, reverse=True):
        line = lines[node.lineno - 1].encode()  # Columns count bytes.
        changed = line[: node.col_offset] + spellings[node].encode() + line[node.end_col_offset :]
        lines[node.lineno - 1] = changed.decode()
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return _CHECKER_COMMENT.sub("", "\n".join(lines[first - 1 : statement.end_lineno]))
