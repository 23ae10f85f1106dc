"""Tells a quoted cell of several lines from several rows between two stray quotation marks.

Both are valid CSV. The doubt arises only if each of the lines has as many delimiters as a row.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from workbench_core.backend.data.formats.cells import Cells
from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names

_ROWS_THAT_SHOW_QUOTING = 3
"""So many sound rows of several lines show that a program quoted the cells."""
_MOST_CELLS_BY_CHANCE = 6
"""An ordinary text of two or three lines often happens to have a comma in each."""


class DoubtfulRow(NamedTuple):
    """A row of several lines, each of which could be a row of its own."""

    first_line: int
    as_rows: list[list[str]]
    """The cells of each line, if the quotation marks mean nothing."""


def check_doubtful_rows(
    path: Path, doubtful: list[DoubtfulRow], sound_rows: int, cells: Cells
) -> list[str]:
    """Raises `InputError` if rows were probably swallowed, and returns a warning if they may be.

    `sound_rows` counts the rows of several lines that are beyond doubt.
    """

    @cache
    def values_in(column: int) -> set[str]:
        return set(pc.unique(cells.columns[column]).to_pylist()) - {""}

    def fit_a_column(row: DoubtfulRow) -> bool:
        """Whether every line has a number, or a value such as a class, in the same place."""
        columns = list(zip(*row.as_rows, strict=True))[: len(cells.columns)]
        return any(
            all(map(looks_numeric, column)) or values_in(number).issuperset(column)
            for number, column in enumerate(columns)
        )

    warned = []
    for row in doubtful:
        is_large = len(row.as_rows) * len(row.as_rows[0]) > _MOST_CELLS_BY_CHANCE
        looks_like_rows = fit_a_column(row)
        if is_large and (looks_like_rows or sound_rows < _ROWS_THAT_SHOW_QUOTING):
            raise InputError(
                f"{path}, line {row.first_line}: a quoted cell runs on over the following rows. "
                "Check its quotation marks. If the cell really has several lines, set "
                "data.quoted_cells to yes."
            )
        if is_large or looks_like_rows:
            warned.append(f"line {row.first_line}")
    if not warned:
        return []
    return [
        f"{path.name} has quoted cells whose lines could each be a row, and are read as one: "
        f"{list_names(warned, 3)}. Check their quotation marks, or set data.quoted_cells to yes "
        "to confirm them."
    ]
