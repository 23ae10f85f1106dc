"""A table's rows of data under its column names, without what else its file holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import as_mask
from workbench_core.backend.data.formats.sheet import Sheet, read_sheet
from workbench_core.backend.data.problems import first_problem, problem
from workbench_core.backend.data.sources.column_names import simplified
from workbench_core.backend.data.sources.table_header import ROWS_EXAMINED, Header, find_header
from workbench_core.backend.data.sources.totals import total_rows
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored


@dataclass(frozen=True)
class Table:
    """Some rows of a sheet. Columns are known by their index, and rows by their index in `rows`."""

    sheet: Sheet
    names: list[str]
    has_header: bool
    rows: np.ndarray
    """The rows' indices in the sheet, in rising order."""
    problems: list[SampleProblem] = field(default_factory=list)
    """The rows that were left out as faulty."""
    totals: list[Ignored] = field(default_factory=list)
    """The rows that were left out because they sum up the others."""

    @classmethod
    def read(cls, path: Path, options: DataOptions, progress: Progress) -> Self:
        sheet = read_sheet(path, options, progress)
        table = cls.below(find_header(sheet, options), sheet, options)
        table.require_rows()
        return table

    @classmethod
    def below(
        cls, header: Header, sheet: Sheet, options: DataOptions, *, has_texts: bool = False
    ) -> Self:
        """Leaves out comments, a header that is repeated, rows that are too long, and totals.

        In a table that `has_texts`, a row may start with a hashtag or consist of the word Total.
        """
        width = len(header.names)
        is_comment = as_mask(pc.starts_with(sheet.columns[0], "#")) & (sheet.lengths < width)
        if not options.first_rules:  # An id such as #1001 may start a row whose last cell is empty.
            is_comment &= ~as_mask(pc.match_substring_regex(sheet.columns[0], r"^#\w*\d\w*$"))
        if has_texts:
            is_comment &= as_mask(pc.starts_with(sheet.columns[0], "# "))
        is_data = ~is_comment
        is_data[_rows_equal_to(header.names, sheet)] = False
        is_data[: header.first_row] = False
        names = header.names if options.first_rules else _distinct_names(header.names)
        table = cls(sheet, names, header.first_row > 0, np.flatnonzero(is_data))
        lengths = sheet.lengths[table.rows]
        long_rows = np.flatnonzero(lengths > width).tolist()
        table = table.without({row: f"{lengths[row]} cells, not {width}" for row in long_rows})
        if options.first_rules or has_texts:
            return table
        totals = total_rows(sheet.columns[:width], table.rows)
        reason = "it sums up other rows"
        ignored = [Ignored(what=table.where(row), reason=reason) for row in totals]
        return replace(table, rows=np.delete(table.rows, totals), totals=ignored)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def path(self) -> Path:
        return self.sheet.path

    @cached_property
    def lines(self) -> np.ndarray:
        """Each row's line number in the file."""
        return self.sheet.line_numbers[self.rows]

    def where(self, row: int) -> str:
        return self.sheet.where(int(self.lines[row]))

    def cells(self, column: int, most: int | None = None) -> pa.Array:
        """The text of a column, or of its first `most` rows. An empty cell is ""."""
        rows, cells = self.rows[:most], self.sheet.columns[column]
        if not len(rows):
            return pa.array([], pa.string())
        span = cells[rows[0] : rows[-1] + 1].combine_chunks()
        return span if len(span) == len(rows) else span.take(rows - rows[0])

    def first_cells(self, column: int) -> list[str]:
        return self.cells(column, ROWS_EXAMINED).to_pylist()

    def cell(self, row: int, column: int) -> str:
        return self.sheet.columns[column][int(self.rows[row])].as_py()

    def without(self, reasons: dict[int, str]) -> Self:
        """A copy without some faulty rows, each of which is reported with its reason."""
        problems = [problem(self.where(row), reason) for row, reason in reasons.items()]
        rows = np.delete(self.rows, list(reasons))
        return replace(self, rows=rows, problems=self.problems + problems)

    def require_rows(self) -> None:
        if not len(self):
            raise InputError(f"{self.path} has no usable rows.{first_problem(self.problems)}")

    @cached_property
    def simplified(self) -> list[str]:
        return [simplified(name) for name in self.names]

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return {name: column for column, name in reversed(list(enumerate(self.names)))}

    def find(self, name: str) -> int | None:
        """The column of that name, or else of the same letters and digits."""
        if name in self._column_of:
            return self._column_of[name]
        if simplified(name) and simplified(name) in self.simplified:
            return self.simplified.index(simplified(name))
        return None

    def requested(self, key: str, name: str) -> int:
        """The column that the option `key` names, or numbers from 1."""
        if (column := self.find(name)) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.names)}", key)

    def first_named(self, words: Iterable[str], among: list[int]) -> int | None:
        """The column that has the earliest of `words` as its name."""
        for word in words:
            for column in among:
                if self.simplified[column] == word:
                    return column
        return None


def _rows_equal_to(names: list[str], sheet: Sheet) -> np.ndarray:
    """The header is repeated where two exports were joined."""
    same_start = as_mask(pc.equal(sheet.columns[0], names[0])) & (sheet.lengths == len(names))
    for name, cells in zip(names[1:4], sheet.columns[1:], strict=False):
        same_start &= as_mask(pc.equal(cells, name))
    rows = [row for row in np.flatnonzero(same_start).tolist() if sheet.row(row) == names]
    return np.array(rows, np.int64)


def _distinct_names(names: list[str]) -> list[str]:
    """Names a column that has no name, or that of an earlier one, as pandas does."""
    distinct: dict[str, None] = {}
    copies: dict[str, int] = {}
    for index, name in enumerate(names):
        chosen = name or f"Unnamed: {index}"
        while chosen in distinct:
            copies[name] = copies.get(name, 0) + 1
            chosen = f"{name}.{copies[name]}"
        distinct[chosen] = None
    return list(distinct)
