"""Decides whether a table's numbers have a decimal point or a decimal comma."""

from typing import NamedTuple

from workbench_core.backend.data.formats.number_columns import (
    GAPS,
    count_marks,
    is_among,
    is_currency,
    some_filled,
    units_in,
    usual_unit,
)
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.errors import InputError

_FIRST_ROWS = 1000


class DecimalMark(NamedTuple):
    mark: str
    warnings: tuple[str, ...] = ()


def decimal_mark(table: Table, columns: list[int], usual: str | None = None) -> DecimalMark:
    """The mark that most numbers in `columns` show. Raises `InputError` if it is anyone's guess.

    `usual` is the training table's mark, on which a table to predict on falls back.
    """
    if table.sheet.decimal != "auto":
        return DecimalMark(table.sheet.decimal)
    votes = 0
    for column in columns:
        counts = count_marks(table.cells(column, _FIRST_ROWS))
        if (counts.point or counts.comma) and _unit_of(table, column) is not None:
            votes += counts.point - counts.comma
        if abs(votes) > 2 * _FIRST_ROWS:
            break
    if votes:
        return DecimalMark("." if votes > 0 else ",")

    doubtful = []
    for column in columns:
        counts = count_marks(table.cells(column))
        if not (counts.point or counts.comma or len(counts.doubtful)):
            continue
        unit = _unit_of(table, column)
        if unit is None:
            continue
        if counts.point or counts.comma:
            return DecimalMark("." if counts.point >= counts.comma else ",")
        row = int(counts.doubtful[0])
        doubtful.append((row, table.cell(row, column), unit))
    return _mark_of_doubtful(table, doubtful, usual)


def _unit_of(table: Table, column: int) -> str | None:
    """A column's unit, or None unless it mostly holds numbers."""
    cells = table.cells(column)
    sample = some_filled(cells, is_among(cells, GAPS))
    units = units_in(sample)
    return usual_unit(units) if units.total() > len(sample) / 2 else None


def _mark_of_doubtful(
    table: Table, doubtful: list[tuple[int, str, str]], usual: str | None
) -> DecimalMark:
    """For numbers such as 1,234, each of which is given as its row, its text and its unit."""
    delimiter = table.sheet.delimiter
    for _, cell, unit in doubtful:
        if is_currency(unit) and ("," in cell or delimiter == ";"):  # Money has no thousandths.
            return DecimalMark("." if "," in cell else ",")
    for row, cell, _ in doubtful:
        if usual is not None and ("," in cell or delimiter == ";"):
            warning = (
                f"{table.where(row)}: '{cell}' is read with training's decimal mark, '{usual}'."
            )
            return DecimalMark(usual, (warning,))
        if "," in cell and delimiter == ",":
            warning = (
                f"{table.where(row)}: the comma in '{cell}' is taken to group thousands. Set "
                'data.decimal to "." to confirm that, or to "," if it is the decimal mark.'
            )
            return DecimalMark(".", (warning,))
        if "," in cell or delimiter == ";":
            raise InputError(
                f"{table.where(row)}: '{cell}' could be a decimal or thousands. Set data.decimal "
                'to "." or ",".',
                "data.decimal",
            )
    return DecimalMark(".")
