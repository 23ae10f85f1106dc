"""Finds and changes names in finished code, so that the script defines only what it uses."""

import ast
import io
import tokenize
from collections.abc import Mapping


def names_read_in(source: str) -> set[str]:
    """The variables that the code reads, such as `step`, and attributes, such as `device.type`."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.add(f"{node.value.id}.{node.attr}")
    return names


def renamed(source: str, spellings: Mapping[str, str]) -> str:
    """The code with some names spelled anew. Strings and comments stay as they are."""
    lines = source.split("\n")
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    # From right to left, so that each change leaves the remaining columns as they are.
    for token in reversed(tokens):
        if token.type == tokenize.NAME and token.string in spellings:
            (row, start), (_, end) = token.start, token.end
            line = lines[row - 1]
            lines[row - 1] = line[:start] + spellings[token.string] + line[end:]
    return "\n".join(lines)
