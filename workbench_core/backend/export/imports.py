"""Merges the import statements that snippets ask for, and sorts them as isort does."""

import ast
import sys
from collections.abc import Iterable
from typing import NamedTuple


class Import(NamedTuple):
    """One imported name. `member` is empty for `import module`."""

    module: str
    member: str = ""
    alias: str = ""

    @property
    def bound_name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]


def imports_in(node: ast.stmt) -> list[Import]:
    """What a statement imports, which is nothing for any other kind of statement."""
    if isinstance(node, ast.Import):
        return [Import(name.name, alias=name.asname or "") for name in node.names]
    if isinstance(node, ast.ImportFrom):
        return [Import(node.module or "", name.name, name.asname or "") for name in node.names]
    return []


def parse_imports(statements: Iterable[str]) -> set[Import]:
    nodes = ast.parse("\n".join(set(statements))).body
    return {each for node in nodes for each in imports_in(node)}


def import_blocks(imports: set[Import]) -> list[str]:
    """The statements for the standard library, and then those for other packages."""
    standard = {each for each in imports if _is_standard(each.module)}
    return [_statements(block) for block in (standard, imports - standard) if block]


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _statements(imports: set[Import]) -> str:
    # Members of one module share a statement, unless they are renamed.
    statements: dict[Import, list[str]] = {}
    for each in sorted(imports, key=_sort_key):
        shares_statement = each.member and not each.alias
        key = each._replace(member="*") if shares_statement else each
        statements.setdefault(key, []).append(each.member)
    lines = []
    for key, members in statements.items():
        alias = f" as {key.alias}" if key.alias else ""
        if key.member:
            names = ", ".join(members)
            lines.append(f"from {key.module} import {names}{alias}")
        else:
            lines.append(f"import {key.module}{alias}")
    return "\n".join(lines)


def _sort_key(each: Import) -> tuple[bool, str, int, str, str]:
    """Plain imports come first. Among members, constants come first, then classes."""
    if len(each.member) > 1 and each.member.isupper():
        kind = 0
    elif each.member[:1].isupper():
        kind = 1
    else:
        kind = 2
    return bool(each.member), each.module.lower(), kind, each.member.lower(), each.alias
