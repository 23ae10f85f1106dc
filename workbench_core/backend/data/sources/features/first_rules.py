"""Reads features as the first release did, for its runs: plain numbers, and no row with a gap."""

import numpy as np
import pyarrow.compute as pc

from workbench_core.backend.data.formats import numbers
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.spec.protocol.base import Progress

_LARGEST = float(np.finfo(np.float32).max)


def decimal_mark(table: Table, columns: list[int]) -> str:
    if table.sheet.decimal != "auto":
        return table.sheet.decimal
    lines = table.lines.tolist()
    cells = (
        pair for each in columns for pair in zip(lines, table.cells(each).to_pylist(), strict=True)
    )
    return numbers.decimal_mark(cells, table.sheet.delimiter, str(table.path))


def parse_column(table: Table, column: int, mark: str) -> np.ndarray:
    """Each cell's number, or NaN."""
    encoded = pc.dictionary_encode(table.cells(column))
    values = np.array([_number(cell, mark) for cell in encoded.dictionary.to_pylist()])
    return values[encoded.indices.to_numpy()]


def read_features(table: Table, columns: list[int], progress: Progress) -> tuple[Table, ArrayStore]:
    """The table without the rows that lack a number, and the features of the other rows."""
    mark = decimal_mark(table, columns)
    array = np.empty((len(table), len(columns)), np.float32)
    reasons: dict[int, str] = {}
    for position, column in enumerate(columns):
        progress("Reading the numbers", position, len(columns))
        values = parse_column(table, column, mark)
        missing = ~(np.abs(values) <= _LARGEST)
        array[:, position] = np.where(missing, 0, values)
        for row in np.flatnonzero(missing).tolist():
            reasons.setdefault(row, f"no value for '{table.names[column]}'")
    table = table.without(dict(sorted(reasons.items())))
    array = np.delete(array, list(reasons), axis=0)
    return table, ArrayStore(array, str(table.path), table.lines.tolist())


def _number(cell: str, mark: str) -> float:
    try:
        return numbers.parse_number(cell, mark)
    except ValueError:
        return np.nan
