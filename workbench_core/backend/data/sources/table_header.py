"""Finds a table's header, which may lie below a title or be missing."""

from collections import Counter
from itertools import dropwhile, pairwise
from typing import NamedTuple

from workbench_core.backend.data.formats.number_columns import GAPS
from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.sheet import Sheet
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.column_names import (
    LABEL,
    PATH,
    PERHAPS_LABEL,
    simplified,
)
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

ROWS_EXAMINED = 50
LAST_HEADER_ROW = 10
_MOST_DIGITS_IN_A_NAME = 8


class Header(NamedTuple):
    """A table's column names, as its file spells them."""

    names: list[str]
    first_row: int
    """The index of the first row of data, which is 0 if there is no header."""


def find_header(sheet: Sheet, options: DataOptions) -> Header:
    rows = sheet.head(LAST_HEADER_ROW + ROWS_EXAMINED)
    index = 0 if sheet.has_header else _row_with_known_names(rows, sheet.width, options)
    if index is None and not options.first_rules:
        index = _row_of_words_above_numbers(rows, sheet.width)
        if index is None and _starts_with_numbered_columns(rows):
            index = 0
    if index is None and _starts_with_header(sheet, rows):
        index = 0
    if index is None:
        return without_header(sheet.width)
    header = header_at(sheet, index)
    if len(header.names) < sheet.width:
        raise InputError(
            f"{sheet.path} has {len(header.names)} column names but rows of {sheet.width} cells. "
            "Name every column; with decimal commas, separate the columns by semicolons."
        )
    return header


def without_header(width: int) -> Header:
    return Header([f"column {number + 1}" for number in range(width)], 0)


def header_at(sheet: Sheet, index: int) -> Header:
    """The names in one row. R's `write.table` leaves out that of its column of row names."""
    names = sheet.row(index)
    # Between commas, one cell too many is more likely to come from a decimal comma.
    if len(names) == sheet.width - 1 and sheet.delimiter not in (",", ""):
        firsts = sheet.columns[0][index + 1 : index + 1 + ROWS_EXAMINED].to_pylist()
        if firsts == [str(number + 1) for number in range(len(firsts))]:
            names = ["", *names]
    return Header(names, index + 1)


def _row_with_known_names(rows: list[list[str]], width: int, options: DataOptions) -> int | None:
    """Looks for a name such as `label` in the first rows, until the data seems to begin."""
    known = {*LABEL, *PERHAPS_LABEL, *PATH, simplified(options.label_column)} - {"auto", ""}
    known = {name for name in known if not name.isdecimal()}
    for index, row in enumerate(rows[:LAST_HEADER_ROW]):
        if any(map(is_image_name, row)):
            break
        found = [column for column, cell in enumerate(row) if simplified(cell) in known]
        if not options.first_rules:  # A `y` for yes, or a `file` among tools, is data.
            others = [other for other in rows if other != row]
            found = [each for each in found if row[each] not in _cells_in(others, each)]
            if index and len(rows[index - 1]) >= width and any(map(looks_numeric, row)):
                found = []
        if found and len(row) >= width - 1:
            return index
        if sum(map(looks_numeric, row)) > len(row) / 2:
            break
    return None


def _row_of_words_above_numbers(rows: list[list[str]], width: int) -> int | None:
    """The last of the rows of words that start the table, if a column of numbers lies below."""
    count = next((i for i, row in enumerate(rows) if any(map(looks_numeric, row))), 0)
    widest = max(map(len, rows[:count]), default=0)
    for index, row in enumerate(rows[: min(count, LAST_HEADER_ROW)]):
        if len(row) < min(widest, width) or any(map(is_image_name, row)):
            continue
        for column, cell in enumerate(row):
            below = [each for each in _cells_in(rows[count:], column) if each.lower() not in GAPS]
            if cell.lower() not in GAPS and below and all(map(looks_numeric, below)):
                return index
    return None


def _starts_with_numbered_columns(rows: list[list[str]]) -> bool:
    """Whether the first row alone counts its columns off, as in `Country,1990,1991,1992,1993`."""
    first, *others = rows
    return _counts_up(first) and bool(others) and not any(map(_counts_up, others))


def _counts_up(row: list[str]) -> bool:
    """Whether a row is words, followed by at least four whole numbers that rise in even steps."""
    numbers = list(dropwhile(lambda cell: not looks_numeric(cell), row))
    if not 4 <= len(numbers) < len(row) or not all(cell.isdecimal() for cell in numbers):
        return False
    if any(len(cell) > _MOST_DIGITS_IN_A_NAME for cell in numbers):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(numbers)}
    return len(steps) == 1 and min(steps) > 0


def _cells_in(rows: list[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row)]


def _starts_with_header(sheet: Sheet, rows: list[list[str]]) -> bool:
    """Whether the first row, though it has no known name, is unlike the rows of data."""
    first = rows[0]
    if len(first) > 2 and first[:-1] == [str(number) for number in range(len(first) - 1)]:
        return True  # pandas numbers the columns that have no names.
    if any(map(is_image_name, first)):
        return False
    if _last_cell_stands_out(sheet):
        return True
    repeated_below = any(
        cell == other
        for row in rows[1:ROWS_EXAMINED]
        for cell, other in zip(first, row, strict=False)
    )
    return not repeated_below and not any(map(looks_numeric, first))


def _last_cell_stands_out(sheet: Sheet) -> bool:
    """Whether the first row ends in a word that, unlike the labels below it, occurs only once.

    This finds a header whose other names are numbers, such as wavelengths or years.
    """
    name = sheet.row(0)[-1]
    if looks_numeric(name):
        return False
    counts: Counter[str] = Counter()
    for column, cells in enumerate(sheet.columns):
        ends_here = sheet.lengths == column + 1
        if ends_here.any():
            found = cells.filter(ends_here).value_counts()
            words, times = (found.field(part).to_pylist() for part in ("values", "counts"))
            counts.update(dict(zip(words, times, strict=True)))
    if counts.pop(name) > 1 or not counts:
        return False
    return all(map(looks_numeric, counts)) or all(count > 2 for count in counts.values())
