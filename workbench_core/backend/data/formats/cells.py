"""Holds a table's cells as Arrow columns of text, which take little more memory than the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FIRST_ROWS = 200
"""How many rows are looked at to tell a table's delimiter and its width."""
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
INVISIBLE = "\ufeff\u200b\x1a"
"""A byte order mark, a space of no width, and the byte that ends a file on DOS."""


@dataclass(frozen=True)
class Cells:
    """Rows that are not blank. A cell is stripped text, and is empty if it has no value."""

    columns: list[pa.ChunkedArray]
    line_numbers: np.ndarray
    lengths: np.ndarray
    """How many cells each row has, without the empty ones at its end."""

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], line_numbers: Sequence[int], most: int) -> Self:
        """From rows that `stripped` returned, of which the first `most` cells are kept."""
        columns = zip_longest(*(row[:most] for row in rows), fillvalue="")
        return cls(
            [pa.chunked_array([pa.array(column, pa.string())]) for column in columns],
            np.array(line_numbers, np.int64),
            np.array([len(row) for row in rows], np.int32),
        )

    @classmethod
    def of_columns(cls, columns: list[pa.ChunkedArray], first_line: int) -> Self:
        """From stripped columns whose rows lie on consecutive lines. Blank rows are dropped."""
        lengths = np.zeros(len(columns[0]), np.int32)
        for count in range(len(columns), 0, -1):
            is_filled = pc.binary_length(columns[count - 1]).to_numpy() > 0
            lengths[is_filled & (lengths == 0)] = count
            if lengths.all():
                break
        kept = np.flatnonzero(lengths)
        if len(kept) < len(lengths):
            columns = [column.take(kept) for column in columns]
        return cls(columns, kept + first_line, lengths[kept])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, in as many columns as the longest of the first rows has."""
        lengths = np.concatenate([np.empty(0, np.int32), *(part.lengths for part in parts)])
        lines = np.concatenate([np.empty(0, np.int64), *(part.line_numbers for part in parts)])
        chunks: list[list[pa.Array]] = [[] for _ in range(lengths[:FIRST_ROWS].max(initial=0))]
        for part in parts:
            empty = [pa.repeat("", len(part.lengths))]
            for number, column in enumerate(chunks):
                column += part.columns[number].chunks if number < len(part.columns) else empty
        return cls([pa.chunked_array(each, pa.string()) for each in chunks], lines, lengths)


class RowCollector:
    """Gathers rows one at a time, and moves them into columns before they take much memory."""

    _CELLS_AT_ONCE = 200_000

    def __init__(self) -> None:
        self._parts: list[Cells] = []
        self._rows: list[list[str]] = []
        self._lines: list[int] = []
        self._first_lengths: list[int] = []
        self._width = 0

    def add_row(self, line: int, row: list[str]) -> None:
        if not row:
            return
        if len(self._first_lengths) < FIRST_ROWS:
            self._first_lengths.append(len(row))
            self._width = max(self._width, len(row))
        self._rows.append(row)
        self._lines.append(line)
        if len(self._rows) > FIRST_ROWS and len(self._rows) * self._width > self._CELLS_AT_ONCE:
            self._flush()

    def add_cells(self, cells: Cells) -> None:
        self._flush()
        self._first_lengths += cells.lengths[: FIRST_ROWS - len(self._first_lengths)].tolist()
        self._width = max(self._first_lengths, default=0)
        self._parts.append(cells)

    def cells(self) -> Cells:
        self._flush()
        return Cells.joined(self._parts)

    def _flush(self) -> None:
        if self._rows:
            self._parts.append(Cells.of_rows(self._rows, self._lines, self._width))
            self._rows, self._lines = [], []


def stripped(row: Iterable[str]) -> list[str]:
    """The cells without the spaces around them, and without the empty ones at the end."""
    cells = [cell.strip().strip(INVISIBLE) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
