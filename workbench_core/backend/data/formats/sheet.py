"""Reads a table file, whether text, a workbook or Parquet, into columns of text.

The readers are imported only when a table is read, so that other data does without pyarrow.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.text import (
    MAX_BYTES,
    encoding_for_new_file,
    encoding_warnings,
    plain_suffix,
    too_large,
)
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

if TYPE_CHECKING:
    import pyarrow as pa

    from workbench_core.backend.data.formats.cells import Cells

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".psv", ".data", ".dat", ".train", ".test")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_OTHER_SUFFIXES = (".xls", ".xlsb", ".ods")
"""These count as tables only so that they get a message that says what to do."""
_FILE_ENDING = re.compile(r"\.[A-Za-z]{3,4}$")

Rows = dict[int, list[str]]
"""The cells of each row, by its line number."""


@dataclass(frozen=True)
class Sheet:
    """The cells of a table, from its first row of full width on. That row may be a header.

    Blank rows are left out. Typed values are written without loss: numbers with a decimal point
    and no `.0`, `true` and `false`, dates as in ISO 8601, and lists as JSON.
    """

    path: Path
    columns: "list[pa.ChunkedArray]"
    """Stripped text, never null. There are as many as the longest of the first rows has cells."""
    line_numbers: np.ndarray
    lengths: np.ndarray
    """How many cells each row has, without the empty ones at its end."""
    width: int
    """The commonest of the first rows' `lengths`."""
    decimal: str = "auto"
    """`data.decimal`, unless the file holds typed fractions, which are written with a point."""
    delimiter: str = ""
    """Empty for a file that is not text."""
    has_header: bool = False
    """Whether the format guarantees that the first row holds the columns' names."""
    layout: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    options_used: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lengths)

    def head(self, count: int) -> list[list[str]]:
        """The first rows, each without the empty cells at its end."""
        return self.rows_between(0, count)

    def row(self, index: int) -> list[str]:
        return self.rows_between(index, index + 1)[0]

    def rows_between(self, start: int, stop: int) -> list[list[str]]:
        rows = zip(*(column[start:stop].to_pylist() for column in self.columns), strict=True)
        lengths = self.lengths[start:stop].tolist()
        return [list(row[:length]) for row, length in zip(rows, lengths, strict=True)]

    def where(self, line: int) -> str:
        """Names a line of the file, for a message."""
        return f"{self.path}, {'line' if self.delimiter else 'row'} {line}"


def is_table(path: Path) -> bool:
    suffixes = (*TEXT_SUFFIXES, *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES, *_OTHER_SUFFIXES)
    return plain_suffix(path) in suffixes


def is_typed(path: Path) -> bool:
    """Whether a file is a workbook or Parquet. Its first bytes tell, since names often lie."""
    return _is_workbook(path) or is_parquet(path)


def read_sheet(
    path: Path, options: DataOptions, progress: Progress, *, is_new: bool = False
) -> Sheet:
    """Raises `InputError` if the file holds no table.

    `is_new` is for a file to predict on. The options were set for the training data, so those
    that plainly do not fit this file are passed over, and one column is enough.
    """
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path)
    if is_parquet(path):
        return _read_parquet(path, options, progress, is_new)
    if _is_workbook(path):
        return _read_workbook(path, options, progress, is_new)
    if is_new:
        encoding = encoding_for_new_file(path, options.encoding)
        options = options.model_copy(update={"encoding": encoding})
    return _read_text(path, options, progress, is_new)


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _is_workbook(path: Path) -> bool:
    return _starts_with(path, b"PK\x03\x04")


def is_parquet(path: Path) -> bool:
    """A text file may have a first column called PAR1, but never one that goes on like this."""
    return path.suffix.lower() in _PARQUET_SUFFIXES or _starts_with(path, b"PAR1\x15")


def _read_text(path: Path, options: DataOptions, progress: Progress, is_new: bool) -> Sheet:
    from workbench_core.backend.data.formats.delimited import read_delimited
    from workbench_core.backend.data.formats.delimiters import NAMES

    if _starts_with(path, b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path} is a workbook in Excel's old format, or one with a password. Save it as "
            "CSV UTF-8, or as xlsx without a password."
        )
    cells, delimiter, warnings, has_doubtful_rows = read_delimited(path, options, progress)
    advice = "Separate them by commas, semicolons or tabs."
    if options.delimiter != "auto":
        advice = "Check data.delimiter."
    options_used: tuple[str, ...] = ("encoding", "delimiter")
    if has_doubtful_rows:
        options_used += ("quoted_cells",)
    return replace(
        table_in(cells, path, options, is_new, advice),
        delimiter=delimiter,
        layout=f"a table separated by {NAMES.get(delimiter, repr(delimiter))}",
        warnings=[*encoding_warnings(path, options.encoding), *warnings],
        options_used=options_used,
    )


def _read_workbook(path: Path, options: DataOptions, progress: Progress, is_new: bool) -> Sheet:
    from workbench_core.backend.data.formats.workbook import read_workbook

    found = read_workbook(path, options, progress, any_sheet=is_new)
    advice = f"The sheet '{found.name}' was read; data.sheet names another."
    sheet = table_in(found.cells, path, options, is_new, advice)
    return replace(
        sheet,
        decimal="." if found.has_fractions else options.decimal,
        layout=f"the sheet '{found.name}' of a workbook",
        notes=found.notes,
        warnings=found.warnings,
        ignored=sheet.ignored + found.ignored,
        options_used=("sheet",),
    )


def _read_parquet(path: Path, options: DataOptions, progress: Progress, is_new: bool) -> Sheet:
    from workbench_core.backend.data.formats.parquet import read_parquet

    cells, has_fractions, ignored = read_parquet(path, progress)
    if len(cells.columns) < (1 if is_new else 2):
        raise _no_table(path, "Its columns must hold numbers, text, dates or lists.")
    return Sheet(
        path,
        cells.columns,
        cells.line_numbers,
        cells.lengths,
        width=int(cells.lengths[0]),
        decimal="." if has_fractions else options.decimal,
        has_header=True,
        layout="a Parquet table",
        ignored=ignored,
    )


def table_in(cells: "Cells", path: Path, options: DataOptions, is_new: bool, advice: str) -> Sheet:
    """Finds the table's width, and drops a title above it, or notes such as "Exported:,today"."""
    from workbench_core.backend.data.formats.cells import FIRST_ROWS

    first = cells.lengths[:FIRST_ROWS].tolist()
    widths = Counter(length for length in first if length > 1)
    if widths:
        width = max(widths, key=lambda each: (widths[each], each))
        start = next(index for index, length in enumerate(first) if length >= max(width - 1, 2))
        if not options.first_rules:
            start = _before_short_rows(cells.columns[0][: start + 1].to_pylist())
    elif is_new and first:
        width, start = 1, 0
    else:
        raise _no_table(path, advice)
    columns = [column[start:] for column in cells.columns]
    lines = cells.line_numbers[start:]
    lengths = cells.lengths[start:]
    return Sheet(
        path, columns, lines, lengths, width, options.decimal, ignored=titles_ignored(start)
    )


def _before_short_rows(first_cells: list[str]) -> int:
    """Where a table with no header starts, given the first cells down to its first full row.

    The rows above that one are data with gaps, and no titles, if they start as it does: with a
    number, or with the name of the same kind of file.
    """
    *above, full = first_cells
    ending = _FILE_ENDING.search(full)

    def is_alike(cell: str) -> bool:
        if looks_numeric(full):
            return looks_numeric(cell)
        return ending is not None and cell.endswith(ending[0])

    while above and is_alike(above[-1]):
        above.pop()
    return len(above)


def titles_ignored(count: int) -> list[Ignored]:
    """Says that so many lines above a table are not used, if there are any."""
    what = f"{counted(count, 'line')} above the table"
    return [Ignored(what=what, reason="such lines are titles or notes")] if count else []


def _no_table(path: Path, advice: str) -> InputError:
    return InputError(f"{path} has no table of two or more columns. {advice}")
