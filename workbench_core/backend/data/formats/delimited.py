"""Reads delimited text, in any of the ways that people and spreadsheets save it.

The file is read in blocks of lines. Arrow parses a block in which every line is one row of the
same width, as nearly all are. Python's `csv` parses the others: it takes titles, ragged rows and
spaces before quotation marks, and counts the lines of a cell that has several.
"""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workbench_core.backend.data.formats.cells import (
    INVISIBLE,
    SPACES,
    Cells,
    RowCollector,
    stripped,
)
from workbench_core.backend.data.formats.delimiters import HINT, NAMES, find_delimiter
from workbench_core.backend.data.formats.stray_marks import DoubtfulRow, check_doubtful_rows
from workbench_core.backend.data.formats.text import MAX_BYTES, open_text
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

BLOCK_CHARACTERS = 2**19
_LINES_OF_WIDE_BLOCK = 200
"""Each column of a block has a cost of its own, so a wide table is read in larger blocks."""
_LARGEST_BLOCK = 2**25
_PIECES_OF_BLOCK = 16
_SMALLEST_PIECE = 100
"""In lines."""
_SNIFFED_CHARACTERS = 2**20


class Delimited(NamedTuple):
    """What a file of delimited text holds."""

    cells: Cells
    delimiter: str
    warnings: list[str]
    has_doubtful_rows: bool
    """Whether `data.quoted_cells` matters to this file."""


def allow_long_cells() -> None:
    """Raises the limit of Python's `csv`, which refuses a text of some fifty pages."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


def read_delimited(path: Path, options: DataOptions, progress: Progress) -> Delimited:
    allow_long_cells()
    with open_text(path, options.encoding, "CSV UTF-8") as file:
        start = file.read(_SNIFFED_CHARACTERS).replace("\0", "")
        file.seek(0)
        parser = _Parser(path, file, find_delimiter(start, options), options)
        if HINT.match(start):
            parser.skip_line()
        size = BLOCK_CHARACTERS
        while lines := file.readlines(size):
            if len(lines[-1]) > BLOCK_CHARACTERS / _LINES_OF_WIDE_BLOCK:
                size = min(len(lines[-1]) * _LINES_OF_WIDE_BLOCK, _LARGEST_BLOCK)
            parser.parse(lines)
            progress(f"Reading {path.name}", parser.line, 0)
    cells, doubtful = parser.rows.cells(), parser.doubtful_rows
    warnings = []
    if options.quoted_cells != "yes":
        warnings = check_doubtful_rows(path, doubtful, parser.sound_rows_of_several_lines, cells)
    return Delimited(cells, parser.delimiter, warnings, bool(doubtful))


class _Parser:
    """Parses one block of lines after another, and keeps count of the lines."""

    def __init__(self, path: Path, file: TextIO, delimiter: str, options: DataOptions) -> None:
        self.delimiter = delimiter
        self.rows = RowCollector()
        self.line = 0
        """The number of the last line that was parsed."""
        self.doubtful_rows: list[DoubtfulRow] = []
        self.sound_rows_of_several_lines = 0
        self._path = path
        self._file = file
        self._first_rules = options.first_rules

    def skip_line(self) -> None:
        self._file.readline()
        self.line += 1

    def parse(self, lines: list[str]) -> None:
        """An irregular block is tried again in pieces, so that one odd row slows few others."""
        if self._parse_regular(lines):
            return
        size = max(len(lines) // _PIECES_OF_BLOCK, _SMALLEST_PIECE)
        rest = iter(lines)
        while piece := list(islice(rest, size)):
            if not self._parse_regular(piece):
                self._parse_irregular(piece, chain(rest, iter(self._file.readline, "")))

    def _parse_regular(self, lines: list[str]) -> bool:
        columns = _regular_columns(lines, self.delimiter)
        if columns is None:
            return False
        self.rows.add_cells(Cells.of_columns(columns, self.line + 1))
        self.line += len(lines)
        return True

    def _parse_irregular(self, lines: list[str], following: Iterator[str]) -> None:
        """Reads on into the `following` lines if a quoted cell does."""
        before, count = self.line, len(lines)
        reader = csv.reader(
            self._feed(lines, following), delimiter=self.delimiter, skipinitialspace=True
        )
        try:
            for row in reader:
                first, last = self.line - before, reader.line_num
                if last - first > 1:
                    if self._runs_away(row, lines[first:last]):
                        raise csv.Error("a quoted cell runs on over the following rows")
                    self._note_several_lines(row, lines[first:last])
                self.line = before + last
                self.rows.add_row(self.line, stripped(row))
                if last >= count:
                    break
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {self.line + 1}: {error}. Check its quotation marks."
            ) from None

    def _feed(self, lines: list[str], following: Iterator[str]) -> Iterator[str]:
        """`lines`, and then as many more as are asked for, which are added to that list."""
        yield from map(self._tidy, lines)
        for line in following:
            lines.append(line)
            yield self._tidy(line)

    def _tidy(self, line: str) -> str:
        line = line.replace("\0", "")
        return line.replace("\t", " ") if self.delimiter == " " else line

    def _runs_away(self, cells: list[str], lines: list[str]) -> bool:
        """Whether a row of several lines is really several rows, after a stray quotation mark."""
        mark = self.delimiter
        if self._first_rules:
            return any("\n" in cell and cell.count(mark) > len(cells) for cell in stripped(cells))
        if not any(mark in line for line in lines[1:]):
            return False
        # The mark is never closed, or is closed by the one that opens a later cell.
        closed = [line.replace(f'" {mark}', f'"{mark}').rstrip() + "\n" for line in lines]
        try:
            list(csv.reader(closed, delimiter=mark, skipinitialspace=True, strict=True))
        except csv.Error:
            return True
        return False

    def _note_several_lines(self, cells: list[str], lines: list[str]) -> None:
        """If two stray marks close each other, each line between them is a whole row."""
        as_rows = [line.split(self.delimiter) for line in lines if line.strip()]
        is_doubtful = len(cells) > 1 and all(len(row) == len(cells) for row in as_rows)
        if is_doubtful and not self._first_rules:
            bare = [[cell.strip().strip('"') for cell in row] for row in as_rows]
            self.doubtful_rows.append(DoubtfulRow(self.line + 1, bare))
        else:
            self.sound_rows_of_several_lines += 1


def _regular_columns(lines: list[str], delimiter: str) -> list[pa.ChunkedArray] | None:
    """The stripped columns, or None unless each line is one row and all have the same width."""
    text = "".join(lines)
    if delimiter not in NAMES or delimiter == " " or "\0" in text or text.startswith("\ufeff"):
        return None
    if '"' in text and _has_space_before_quote(text, delimiter):
        return None
    try:
        width = len(next(csv.reader(lines[:1], delimiter=delimiter)))
        names = [str(number) for number in range(max(width, 1))]
        # One more row shows whether the last line left a quoted cell open.
        ending = "" if text.endswith("\n") else "\n"
        data = (text + ending + delimiter * (width - 1) + "\n").encode()
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    if table.num_rows != len(lines) + 1:
        return None
    columns: list[pa.ChunkedArray] = table.slice(0, len(lines)).columns
    for characters in (SPACES, INVISIBLE):
        found = "".join(each for each in characters if each not in "\r\n" and each in text)
        if found:
            columns = [pc.utf8_trim(column, found) for column in columns]
    return columns


def _has_space_before_quote(text: str, delimiter: str) -> bool:
    """Whether a cell may start with spaces and then a quotation mark, which Arrow would keep."""
    starts = (f'{before} "' for before in (delimiter, " ", "\n", "\r"))
    return text.startswith(' "') or any(start in text for start in starts)
