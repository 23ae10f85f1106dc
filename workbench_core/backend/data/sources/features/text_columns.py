"""A table's features while they are still text, before the training split is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from workbench_core.backend.data.formats.number_columns import (
    GAPS,
    is_among,
    parse_numbers,
    some_filled,
)
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.stores import Store
from workbench_core.spec.experiment.data_options import ColumnType
from workbench_core.spec.protocol.base import Progress

_LARGEST = float(np.finfo(np.float32).max)


@dataclass
class TextStore(Store):
    """The rows of a table whose features have no encoding yet. `Listing.encoded` replaces it."""

    table: Table
    features: list[int]
    types: dict[int, ColumnType]
    labels: list[int]
    progress: Progress

    def __len__(self) -> int:
        return len(self.table)

    def name(self, index: int) -> str:
        return self.table.where(index)

    def header(self, index: int) -> tuple[int, ...]:
        return (len(self.features),)

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        raise RuntimeError("A table's rows can be read only once they have been encoded.")

    @cached_property
    def digest(self) -> bytes:
        raise RuntimeError("A table's rows can be hashed only once they have been encoded.")


@dataclass(frozen=True)
class ColumnPart:
    """One table's share of a column."""

    table: Table
    column: int
    mark: str
    """The table's decimal mark."""


@dataclass(frozen=True)
class TextColumn:
    """The cells of one column, through all the tables that are joined."""

    name: str
    parts: list[ColumnPart]

    @cached_property
    def cells(self) -> pa.Array:
        pieces = [part.table.cells(part.column) for part in self.parts]
        return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)

    @cached_property
    def gaps(self) -> np.ndarray:
        return is_among(self.cells, GAPS)

    @cached_property
    def sample(self) -> pa.Array:
        """A few of the cells that are filled."""
        return some_filled(self.cells, self.gaps)

    def numbers(self, unit: str = "") -> np.ndarray:
        """Each cell's number, or NaN if it holds none that fits in float32."""
        pieces, start = [], 0
        for part in self.parts:
            stop = start + len(part.table)
            pieces.append(parse_numbers(self.cells[start:stop], part.mark, unit))
            start = stop
        values = np.concatenate(pieces)
        values[np.abs(values) > _LARGEST] = np.nan
        return values

    def strays(self, values: np.ndarray) -> np.ndarray:
        """The rows that have no value though their cell is no gap."""
        unread = np.flatnonzero(np.isnan(values))
        return unread[~is_among(self.cells.take(unread), GAPS)]

    def quote(self, row: int) -> str:
        """A cell and its place, for a message."""
        text = self.cells[row].as_py()[:40]
        for part in self.parts:
            if row < len(part.table):
                break
            row -= len(part.table)
        return f"'{text}' ({part.table.where(row)})"
