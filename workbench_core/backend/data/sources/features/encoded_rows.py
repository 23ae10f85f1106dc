"""Applies encodings to columns, and keeps the rows without spelling out their one-hot inputs."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.sources.features.encodings import (
    Encoding,
    WordEncoding,
    one_hot_inputs,
)
from workbench_core.backend.data.sources.features.kinds import TypedColumn
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.stores import ArrayStore, Store

_ROWS_AT_ONCE = 2**16
_MOST_SPELLED_OUT = 2**25
"""Up to this many inputs in all, rows are kept as the model takes them, which loads quickest."""


class OneHotStore(Store):
    """Rows that hold only the position of each word's 1, until they are read."""

    def __init__(self, numbers: ArrayStore, ones: np.ndarray, is_one_hot: np.ndarray) -> None:
        """`ones` has a column for each column of words, with -1 where no input is 1."""
        self._numbers = numbers
        self._ones = ones
        self._number_inputs = np.flatnonzero(~is_one_hot)
        self._width = len(is_one_hot)

    def __len__(self) -> int:
        return len(self._ones)

    def name(self, index: int) -> str:
        return self._numbers.name(index)

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        row = np.zeros(self._width + 1, np.float32)  # The position -1 writes to the spare input.
        row[self._number_inputs] = self._numbers.array[index]
        row[self._ones[index]] = 1
        return row[:-1]

    def spelled_out(self) -> np.ndarray:
        rows = np.zeros((len(self), self._width + 1), np.float32)
        rows[:, self._number_inputs] = self._numbers.array
        np.put_along_axis(rows, self._ones, 1, axis=1)
        return rows[:, :-1]

    @cached_property
    def digest(self) -> bytes:
        digest = hashlib.sha256(self._ones.data)
        digest.update(self._numbers.array.ravel().data)
        return digest.digest()


def encode_rows(
    encodings: list[Encoding], columns: list[TypedColumn], tables: Sequence[Table]
) -> list[Store]:
    """A store for each of the tables that the columns run through."""
    is_one_hot = one_hot_inputs(encodings)
    count = sum(map(len, tables))
    word_columns = sum(isinstance(encoding, WordEncoding) for encoding in encodings)
    numbers = np.empty((count, np.count_nonzero(~is_one_hot)), np.float32)
    ones = np.empty((count, word_columns), np.int32)
    next_input = next_number = next_word = 0
    for encoding, column in zip(encodings, columns, strict=True):
        width = len(encoding.inputs)
        if isinstance(encoding, WordEncoding):
            positions = encoding.positions(known_words(encoding, column), column.values < 0)
            ones[:, next_word] = np.where(positions < 0, -1, next_input + positions)
            next_word += 1
        else:
            for start in range(0, count, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                encoded = encoding.encode(column.values[rows])
                numbers[rows, next_number : next_number + width] = encoded
            next_number += width
        next_input += width

    stores: list[Store] = []
    start = 0
    for table in tables:
        rows = slice(start, start + len(table))
        stores.append(_store(table, numbers[rows], ones[rows], is_one_hot))
        start = rows.stop
    return stores


def known_words(encoding: WordEncoding, column: TypedColumn) -> np.ndarray:
    """Each row's index among the encoding's words, or -1."""
    indices = pc.index_in(column.words, pa.array(encoding.words, pa.string()))
    return np.append(indices.fill_null(-1).to_numpy(), -1)[column.values]


def _store(table: Table, numbers: np.ndarray, ones: np.ndarray, is_one_hot: np.ndarray) -> Store:
    plain = ArrayStore(numbers, str(table.path), table.lines)
    if not is_one_hot.any():
        return plain
    compact = OneHotStore(plain, ones, is_one_hot)
    if len(compact) * len(is_one_hot) > _MOST_SPELLED_OUT:
        return compact
    return ArrayStore(compact.spelled_out(), str(table.path), table.lines)
