"""Prints results to standard output, as JSON or as tables for people."""

import json
import math
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from workbench_core.store.tables import format_cell

_PIPED_WIDTH = 200


def print_json(value: object) -> None:
    print(json.dumps(_with_nulls(value), indent=2, allow_nan=False))


def _with_nulls(value: object) -> object:
    """JSON has no NaN or infinity, so those become null."""
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_nulls(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Prints rows of text in aligned columns."""
    table = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for cells in rows:
        table.add_row(*map(Text, cells))  # As Text, a user's [brackets] are not markup.
    for column in table.columns:
        column.overflow = "fold"
    console = Console()
    if not console.is_terminal:
        console = Console(width=_PIPED_WIDTH)
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_cells(table: Sequence[Sequence[object]]) -> None:
    """Prints a table that may hold numbers. Its first row is the header."""
    header, *rows = ([format_cell(cell) for cell in row] for row in table)
    print_table(rows, header)
