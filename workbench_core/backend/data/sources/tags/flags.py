"""Reads labels from a table's columns of 0 and 1."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import WORD_GAPS, is_among
from workbench_core.backend.data.formats.word_columns import parse_booleans
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_header import ROWS_EXAMINED
from workbench_core.backend.data.targets.tags import TagSets
from workbench_core.errors import InputError

YES, NO, MINUS_ONE, GAP, OTHER = range(5)
"""What a cell may hold."""


def _codes(cells: pa.Array) -> np.ndarray:
    encoded = pc.dictionary_encode(cells)
    # pandas writes the labels of an ARFF file as b'0' and b'1'.
    words = pc.replace_substring_regex(encoded.dictionary, r"^b'(.*)'$", r"\1")
    booleans = parse_booleans(words)
    conditions = [
        (booleans == 1) | is_among(words, ("+1", "x", "✓", "✔")),
        booleans == 0,
        is_among(words, ("-1", "-1.0", "-1,0")),
        is_among(words, WORD_GAPS),
    ]
    codes = np.select(conditions, [YES, NO, MINUS_ONE, GAP], OTHER).astype(np.int8)
    return codes[encoded.indices.to_numpy()]


def holds_flags(table: Table, column: int) -> bool:
    """Whether a column says yes or no, in any of the usual ways, and nothing else."""
    if OTHER in _codes(table.cells(column, ROWS_EXAMINED)):
        return False
    codes = _codes(table.cells(column))
    return OTHER not in codes and bool((codes != GAP).any())


class Flags:
    """Some columns that each say whether a row has one label."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self._names = [table.names[column] for column in columns]
        self._codes = np.column_stack([_codes(table.cells(column)) for column in columns])
        if len(faulty := np.argwhere(self._codes == OTHER)):
            row, label = faulty[0]
            raise InputError(
                f"{table.where(row)}: '{table.cell(row, columns[label])[:40]}' in the column "
                f"'{self._names[label]}' is not 0 or 1. Correct it, or set data.label_columns to "
                "the columns that are labels.",
                "data.label_columns",
            )
        self._writes_no = bool(np.isin(self._codes, (NO, MINUS_ONE)).any())

    @property
    def targets(self) -> TagSets:
        return TagSets(self._names, self._codes == YES)

    @property
    def is_blank(self) -> np.ndarray:
        """Whether each row says nothing at all, in a table whose other rows say no with a 0."""
        return (self._codes == GAP).all(axis=1) & self._writes_no

    def assumptions(self) -> Iterator[str]:
        """How cells were read that could mean something else."""
        gaps = np.count_nonzero(self._codes[~self.is_blank] == GAP)
        if gaps and self._writes_no:
            yield f"An empty cell among the labels counts as 0 ({gaps:,} cells)."
        if NO in self._codes and (count := np.count_nonzero(self._codes == MINUS_ONE)):
            yield f"A -1 among the labels counts as 0, though it may mean unsure ({count:,} cells)."
