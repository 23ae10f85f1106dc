"""Lays out a finished script: it breaks long lines at brackets, and prefers double quotes.

Values such as a list of classes can be of any length, so no template can do this for itself.
"""

import re
from collections.abc import Iterator

WIDTH = 100
_INDENT = "    "
_MOST_ITEMS_ON_OWN_LINES = 12
_OPENING, _CLOSING = set("([{"), set(")]}")
_TOKEN = re.compile(
    r"""
      "{3} (?:\\.|[^\\])*? "{3}
    | '{3} (?:\\.|[^\\])*? '{3}
    | " (?:\\.|[^"\\])* "
    | ' (?:\\.|[^'\\])* '
    | \# [^\n]*
    | \w+
    | [ ]+
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
"""A string, a comment, a word, some spaces or one character. Strings are never looked into."""

Tokens = list[str]


def wrap_long_lines(source: str) -> str:
    """The same program. A line stays too long only if it has no brackets to break at."""
    lines: list[Tokens] = [[]]
    for token in _TOKEN.findall(source):
        if token == "\n":
            lines.append([])
        else:
            lines[-1].append(_with_double_quotes(token))
    return "\n".join(piece for line in lines for piece in _wrap_line(line))


def _with_double_quotes(token: str) -> str:
    is_simple = not token.startswith("'''") and '"' not in token and "\\" not in token
    return f'"{token[1:-1]}"' if token.startswith("'") and is_simple else token


def _wrap_line(tokens: Tokens) -> Iterator[str]:
    text = "".join(tokens)
    if len(text) <= WIDTH or "\n" in text:
        yield text
        return
    margin = tokens[0] if tokens[0].isspace() else ""
    if tokens[-1].startswith("#"):
        yield margin + tokens[-1]
        tokens = tokens[:-1]
    if _stripped(tokens):
        yield from _wrap(_stripped(tokens), margin)


def _wrap(tokens: Tokens, margin: str) -> Iterator[str]:
    text = margin + "".join(tokens)
    brackets = _widest_brackets(tokens)
    if len(text) <= WIDTH or brackets is None:
        yield text
        return
    opening, closing = brackets
    yield from _wrap(tokens[: opening + 1], margin)
    yield from _wrap_contents(tokens[opening + 1 : closing], margin + _INDENT)
    yield from _wrap(tokens[closing:], margin)


def _wrap_contents(tokens: Tokens, margin: str) -> Iterator[str]:
    """Lays out what stands between two brackets."""
    if len(margin + "".join(tokens)) <= WIDTH:
        yield margin + "".join(tokens)
        return
    outermost = _outside_brackets(tokens)
    clauses = [index for index in outermost if tokens[index] == "for"]
    after_commas = [index + 1 for index in outermost if tokens[index] == ","]
    if clauses or not after_commas:  # Here a comma at the end would change the meaning.
        parts = _cut(tokens, clauses)
    else:
        parts = _cut(tokens, after_commas)
        if parts[-1][-1] != ",":
            parts[-1].append(",")
    if len(parts) > _MOST_ITEMS_ON_OWN_LINES and _OPENING.isdisjoint(tokens):
        yield from _filled(["".join(part) for part in parts], margin)
    else:
        for part in parts:
            yield from _wrap(part, margin)


def _filled(items: list[str], margin: str) -> Iterator[str]:
    """As many items on each line as fit."""
    line = margin + items[0]
    for item in items[1:]:
        if len(line) + 1 + len(item) > WIDTH:
            yield line
            line = margin + item
        else:
            line += " " + item
    yield line


def _widest_brackets(tokens: Tokens) -> tuple[int, int] | None:
    """The positions of the pair of brackets that holds the most text, if any pair holds some."""
    pairs = []
    still_open: list[int] = []
    for index, token in enumerate(tokens):
        if token in _OPENING:
            still_open.append(index)
        elif token in _CLOSING and still_open:
            opening = still_open.pop()
            if index > opening + 1:
                pairs.append((opening, index))
    return max(pairs, key=lambda pair: len("".join(tokens[pair[0] : pair[1]])), default=None)


def _outside_brackets(tokens: Tokens) -> list[int]:
    positions = []
    depth = 0
    for index, token in enumerate(tokens):
        if token in _OPENING:
            depth += 1
        elif token in _CLOSING:
            depth -= 1
        elif depth == 0:
            positions.append(index)
    return positions


def _cut(tokens: Tokens, positions: list[int]) -> list[Tokens]:
    bounds = zip([0, *positions], [*positions, len(tokens)], strict=True)
    parts = (_stripped(tokens[start:end]) for start, end in bounds)
    return [part for part in parts if part]


def _stripped(tokens: Tokens) -> Tokens:
    kept = [index for index, token in enumerate(tokens) if not token.isspace()]
    return tokens[kept[0] : kept[-1] + 1] if kept else []
