"""Finds the rows in which a spreadsheet sums up its other rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import (
    matches,
    parse_numbers,
    units_in,
    usual_unit,
)
from workbench_core.backend.data.formats.numbers import looks_numeric

_TOTAL = (
    r"(?i)(grand |overall |column )?(totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal|suma|"
    r"somme|total général|итого|всего|合計|合计|总计|総計)( ?\(.*\))?:?"
)
_AVERAGE = r"(?i)(average|avg|mean|median|mittelwert|moyenne)\.?:?"
_STATISTIC = r"(?i)(min|max|minimum|maximum|std|sd|stdev|count)\.?:?"
"""These may also be names or codes, so they count only beside a total or an average."""
_SUBTOTAL = r"(?i)(sub-? ?total|grand total|zwischensumme|小計|小计):?"
_GROUP_TOTAL = r"(?i).+ (total|ergebnis)"
"""As Excel titles a group's subtotal. It counts only in a table that also has a grand total."""
_FOOT_ROWS = 6
_TITLE_COLUMNS = 3
_COLUMNS_SEARCHED = 100
_FEWEST_SUMMED = 3
_FEWEST_FOR_STATISTICS = 10


def total_rows(columns: list[pa.ChunkedArray], rows: np.ndarray) -> list[int]:
    """The positions in `rows` of totals and subtotals, and of averages at the foot."""
    if len(rows) < _FEWEST_SUMMED:
        return []
    found: set[int] = set()
    for column in _title_columns(columns, rows):
        found.update(_titled_rows(columns[column], rows, is_first=column == 0))
    remaining = np.delete(np.arange(len(rows)), list(found))
    for _ in range(min(_FOOT_ROWS, len(remaining))):
        if _is_note(columns, int(rows[remaining[-1]])):
            remaining = remaining[:-1]
    if len(remaining) > _FEWEST_SUMMED and _last_row_sums_up(columns, rows[remaining]):
        found.add(int(remaining[-1]))
    return sorted(found)


def _title_columns(columns: list[pa.ChunkedArray], rows: np.ndarray) -> set[int]:
    """The first columns and the last, and any other that has a word such as Total at its foot."""
    chosen = {*range(min(_TITLE_COLUMNS, len(columns))), len(columns) - 1}
    start = int(rows[-_FOOT_ROWS:][0])
    for index, column in enumerate(columns[:_COLUMNS_SEARCHED]):
        if matches(column[start:], _TOTAL).any():
            chosen.add(index)
    return chosen


def _is_note(columns: list[pa.ChunkedArray], row: int) -> bool:
    """A line such as "Source: our own survey" may follow the totals."""
    return not any(column[row].as_py() for column in columns[1:])


def _titled_rows(column: pa.ChunkedArray, rows: np.ndarray, is_first: bool) -> list[int]:
    """A word that other rows have too, such as the rating `average`, is data."""
    pattern = f"{_TOTAL}|{_SUBTOTAL}|{_GROUP_TOTAL}"
    if is_first and len(rows) > _FEWEST_FOR_STATISTICS:
        pattern += f"|{_AVERAGE}|{_STATISTIC}"
    titled = np.flatnonzero(matches(column, pattern)[rows])
    if not len(titled):
        return []
    titles = column.take(rows[titled]).combine_chunks()
    codes = pc.dictionary_encode(titles).indices.to_numpy()
    only_once = np.bincount(codes)[codes] == 1
    others = np.delete(np.arange(len(rows)), titled)
    at_foot = titled > max(others[-1] if len(others) else len(rows), len(rows) - _FOOT_ROWS - 1)
    # Notes may follow a total, and some tables start with theirs.
    is_plain = is_first & matches(titles, "(?i)total:?")
    is_near_foot = titled >= len(rows) - _FOOT_ROWS
    is_total = only_once & (is_plain | (is_near_foot & matches(titles, _TOTAL)))
    is_subtotal = matches(titles, _SUBTOTAL)
    if is_total.any():
        is_subtotal |= only_once & matches(titles, _GROUP_TOTAL)
    is_statistic = only_once & at_foot & matches(titles, _AVERAGE)
    if is_total.any() or is_statistic.any():
        is_statistic |= only_once & at_foot & matches(titles, _STATISTIC)
    return titled[is_total | is_subtotal | is_statistic].tolist()


def _last_row_sums_up(columns: list[pa.ChunkedArray], rows: np.ndarray) -> bool:
    """Whether each number in the last row is the sum of those above it, as no sample's would be."""
    sums = 0
    for column in columns:
        last = column[int(rows[-1])].as_py()
        units = units_in(pa.array([last]))
        if not units:
            continue
        cells = column.take(rows).combine_chunks()
        marks = ".," if "," in last or not looks_numeric(last) else "."
        readings = [parse_numbers(cells, mark, usual_unit(units)) for mark in marks]
        summed = [each for each in readings if np.isclose(np.nansum(each[:-1]), each[-1], 1e-4)]
        if not summed:
            return False
        if np.count_nonzero(np.nan_to_num(summed[0][:-1])) >= _FEWEST_SUMMED:
            sums += 1
    return sums >= 2
