"""Reads one sheet of an Excel workbook, and writes its typed values as text."""

import datetime
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from workbench_core.backend.data.formats.cells import Cells, RowCollector, stripped
from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.text import MAX_BYTES, too_large
from workbench_core.backend.data.formats.worksheet_xml import Merge, read_structure
from workbench_core.errors import InputError, TrickbenchError, first_line, suggest
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

MOST_CELLS = 64_000_000
_MOST_ROWS = 2**20
"""Excel's own limit."""
_SURVEYED_ROWS = 1000
_TITLE_ROWS = 10
_WITH_DECIMAL_COMMA = re.compile(r"[-+]?(\d+,\d+|[1-9]\d{0,2}([.\s]\d{3})+(,\d+)?)")


class WorkbookCells(NamedTuple):
    """The cells of the sheet `name`."""

    name: str
    cells: Cells
    has_fractions: bool
    notes: list[str]
    warnings: list[str]
    ignored: list[Ignored]


@dataclass(frozen=True)
class _Survey:
    """What a sheet's first rows show of it."""

    sheet: ReadOnlyWorksheet
    size: int
    """The number of filled cells, in the rows that have at least two."""
    first_row: list[str]


def read_workbook(
    path: Path, options: DataOptions, progress: Progress, any_sheet: bool = False
) -> WorkbookCells:
    """With `any_sheet`, a workbook that lacks the sheet `data.sheet` is read as with `auto`."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of the styles and charts that it drops.
        try:
            return _read(path, file, options, progress, any_sheet)
        except (TrickbenchError, MemoryError):
            raise
        except Exception as error:  # A damaged workbook fails in openpyxl in a dozen ways.
            raise InputError(
                f"{path} is not a readable xlsx workbook ({first_line(error)}). Save it as CSV "
                "UTF-8 or as xlsx."
            ) from None


def _read(
    path: Path, file: IO[bytes], options: DataOptions, progress: Progress, any_sheet: bool
) -> WorkbookCells:
    archive = zipfile.ZipFile(file)
    if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
        raise too_large(path)
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    surveys = [_survey(sheet) for sheet in book.worksheets]
    chosen = None if options.sheet == "auto" else _named(surveys, options.sheet)
    if chosen is None and options.sheet != "auto" and not any_sheet:
        advice = suggest(options.sheet, book.sheetnames)
        raise InputError(f"{path} has no sheet '{options.sheet}'. {advice}", "data.sheet")
    doubts: list[str] = []
    if chosen is None:
        chosen, doubts = _likeliest(surveys, path)
    sheet = chosen.sheet
    with archive.open(sheet._worksheet_path) as xml:
        structure = read_structure(xml)
    reader = _SheetReader(path, structure.merges, options.decimal)
    cells = reader.read(sheet, progress)
    doubts += _unsaved_formulas(path, structure.unsaved, cells, options)
    if reader.has_fractions and reader.with_comma and options.decimal == "auto":
        doubts.append(
            f"{path.name} holds '{reader.with_comma}' as text, beside true fractions. Set "
            'data.decimal to "," if its comma is a decimal mark, and otherwise to ".".'
        )
    ignored = [
        Ignored(what=f"the sheet '{each.sheet.title}'", reason="data.sheet chooses one sheet")
        for each in surveys
        if each is not chosen and each.first_row
    ]
    notes = []
    if reader.filled:
        notes.append(f"{reader.filled:,} merged cells take the value of the cell above them.")
    cells = _without_margin(cells)
    return WorkbookCells(sheet.title, cells, reader.has_fractions, notes, doubts, ignored)


def _survey(sheet: ReadOnlyWorksheet) -> _Survey:
    sheet.reset_dimensions()  # Some programs record a size that is too small.
    size, first_row = 0, list[str]()
    for row in islice(sheet.iter_rows(values_only=True), _SURVEYED_ROWS):
        filled = [str(value) for value in row if value is not None]
        if len(filled) > 1:
            size += len(filled)
        if len(first_row) < 2 and filled:
            first_row = filled
    return _Survey(sheet, size, first_row)


def _named(surveys: list[_Survey], name: str) -> _Survey | None:
    titles = [each.sheet.title.strip().casefold() for each in surveys]
    if name.strip().casefold() in titles:
        return surveys[titles.index(name.strip().casefold())]
    if name.isdecimal() and 1 <= int(name) <= len(surveys):
        return surveys[int(name) - 1]
    return None


def _likeliest(surveys: list[_Survey], path: Path) -> tuple[_Survey, list[str]]:
    """The first visible sheet that is about as large as any, and a warning if it has rivals."""
    visible = [each for each in surveys if each.sheet.sheet_state == "visible" and each.size]
    candidates = visible or surveys
    largest = max(each.size for each in candidates)
    chosen = next(each for each in candidates if each.size >= largest / 2)
    rivals = [
        f"'{each.sheet.title}'"
        for each in visible
        if each is not chosen
        and (each.size >= chosen.size / 4 or each.first_row == chosen.first_row)
    ]
    if not rivals:
        return chosen, []
    return chosen, [
        f"Only the sheet '{chosen.sheet.title}' of {path.name} is read, and not "
        f"{list_names(rivals)}. Set data.sheet to confirm or change that."
    ]


class _SheetReader:
    """Turns a sheet's rows into text, and gives merged rows the value that they share."""

    def __init__(self, path: Path, merges: list[Merge], decimal: str) -> None:
        self.has_fractions = False
        self.filled = 0
        """How many cells took their value from the merged cell above."""
        self.with_comma = ""
        """The first text that looks like a number with a decimal comma, and was left as it is."""
        self._path = path
        self._decimal = decimal
        self._merges_by_top: dict[int, list[Merge]] = defaultdict(list)
        for merge in merges:
            self._merges_by_top[merge.top].append(merge)

    def read(self, sheet: ReadOnlyWorksheet, progress: Progress) -> Cells:
        collector = RowCollector()
        rows = self._rows(sheet, progress)
        first_rows = list(islice(rows, _TITLE_ROWS))
        for number, row in first_rows[self._count_headings(first_rows) :]:
            collector.add_row(number, row)
        for number, row in rows:
            collector.add_row(number, row)
        return collector.cells()

    def _rows(
        self, sheet: ReadOnlyWorksheet, progress: Progress
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its number."""
        merged: dict[int, tuple[str, int]] = {}  # By column: the value, and its last row.
        count = 0
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            count += len(values) + len(merged)
            if count > MOST_CELLS or number > _MOST_ROWS:
                raise InputError(
                    f"{self._path} is over the limit of {MOST_CELLS:,} cells or {_MOST_ROWS:,} "
                    "rows. Delete its empty rows and columns, or save it as CSV UTF-8."
                )
            if number % 5000 == 0:
                progress(f"Reading {self._path.name}", number, 0)
            row = stripped(["" if value is None else self._text(value) for value in values])
            if not row:
                continue
            merged = {column: each for column, each in merged.items() if each[1] >= number}
            for column, (value, _) in merged.items():
                row += [""] * (column - len(row))
                row[column - 1] = value
                self.filled += 1
            for merge in self._merges_by_top.get(number, ()):
                if merge.bottom > number and merge.left <= len(row) and row[merge.left - 1]:
                    merged[merge.left] = row[merge.left - 1], merge.bottom
            yield number, row

    def _count_headings(self, rows: list[tuple[int, list[str]]]) -> int:
        """How many rows are titles or headings, merged across the columns' own names below."""
        count = 0
        for index, (number, row) in enumerate(rows[:-1]):
            below = rows[index + 1][1]
            if any(map(looks_numeric, row)) or any(map(looks_numeric, below)):
                break
            merges = self._merges_by_top.get(number, ())
            spans = [below[each.left - 1 : each.right] for each in merges]
            if any(len(span) > 1 and all(span) for span in spans):
                count = index + 1
        return count

    def _text(self, value: object) -> str:
        if isinstance(value, datetime.timedelta):
            value = value.total_seconds()
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
            return str(int(value))
        if isinstance(value, datetime.datetime):
            return str(value).removesuffix(" 00:00:00")
        if isinstance(value, str):
            return self._with_point(value.strip())
        self.has_fractions |= isinstance(value, float)
        return str(value)

    def _with_point(self, text: str) -> str:
        """A number that was typed as text must read like those that Excel holds as numbers."""
        if not _WITH_DECIMAL_COMMA.fullmatch(text):
            return text
        if self._decimal == ",":
            self.has_fractions = True
            return re.sub(r"[.\s]", "", text).replace(",", ".")
        if "," in text and not self.with_comma:
            self.with_comma = text
        return text


def _unsaved_formulas(
    path: Path, unsaved: list[tuple[int, int]], cells: Cells, options: DataOptions
) -> list[str]:
    """Refuses a column of formulas that were never calculated, and warns of single ones."""
    advice = "Open it in Excel or LibreOffice, recalculate it and save it"
    ignored_columns = set()
    for column, count in Counter(column for _, column in unsaved).items():
        top = cells.columns[column - 1][:_TITLE_ROWS] if column <= len(cells.columns) else None
        names = [] if top is None else [name for name in top.to_pylist() if name]
        if set(names) & set(options.ignore_columns):
            ignored_columns.add(column)
        elif count > max(len(cells.lengths) / 2, 1):
            raise InputError(
                f"{path} lacks the results of the formulas in column {get_column_letter(column)}. "
                f"{advice}, or list that column's name in data.ignore_columns."
            )
    places = [
        f"{get_column_letter(column)}{row}"
        for row, column in unsaved
        if column not in ignored_columns
    ]
    if not places:
        return []
    return [f"{path.name} lacks the results of the formulas in {list_names(places)}. {advice}."]


def _without_margin(cells: Cells) -> Cells:
    """Drops the empty columns on the left of a table that does not start in column A."""
    margin = 0
    while margin < len(cells.columns) and cells.columns[margin].unique().to_pylist() == [""]:
        margin += 1
    return Cells(cells.columns[margin:], cells.line_numbers, cells.lengths - margin)
