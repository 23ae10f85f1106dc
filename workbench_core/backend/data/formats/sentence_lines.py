"""Reads the rows of a file that has one sentence, or one pair of sentences, in each."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.sheet import Rows, Sheet, is_typed, read_sheet
from workbench_core.backend.data.formats.tab_separated import split_lines
from workbench_core.backend.data.formats.text import (
    encoding_for_new_file,
    encoding_warnings,
    open_text,
    plain_suffix,
)
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.reading import Ignored

LAYOUT = "Put a sentence, a tab and its translation on each line."
_SNIFFED_CHARACTERS = 2**16


@dataclass(frozen=True)
class SentenceLines:
    """The rows of a file, with any header, and what there is to say of how it was read."""

    rows: Rows
    layout: str
    options_used: tuple[str, ...]
    lengths: dict[int, int] = field(default_factory=dict)
    """How many cells a row has, for those that have more than `rows` keeps."""
    has_header: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)


def read_lines(
    path: Path, options: DataOptions, progress: Progress, *, is_new: bool = False
) -> SentenceLines:
    """`is_new` is for a file to translate, whose lines may be single sentences."""
    if not path.is_file():
        raise InputError(f"{path} is not a text file or a table. {LAYOUT}")
    if is_new:
        encoding = encoding_for_new_file(path, options.encoding)
        options = options.model_copy(update={"encoding": encoding})
    sheet = _as_table(path, options, progress, is_new)
    if sheet is not None:
        return _lines_of(sheet)
    with open_text(path, options.encoding, "UTF-8 text") as file:
        rows, unquoted = split_lines(file.read().replace("\0", "").lstrip("\ufeff"), options)
    notes = []
    if unquoted:
        notes.append(f"The quotation marks around {unquoted:,} cells are no part of the sentences.")
    return SentenceLines(
        rows,
        "lines separated by tabs",
        ("encoding", "delimiter", "quoted_cells"),
        notes=notes,
        warnings=encoding_warnings(path, options.encoding),
    )


def first_lines(path: Path) -> SentenceLines:
    """A quick look at a file's first rows. A large workbook or Parquet file shows none."""
    from workbench_core.backend.data.formats.delimiters import find_delimiter, first_rows

    options = DataOptions()
    if path.stat().st_size <= _SNIFFED_CHARACTERS:
        return read_lines(path, options, ignore_progress)
    rows: Rows = {}
    if not is_typed(path):
        with open_text(path, options.encoding, "UTF-8 text") as file:
            text = "".join(file.readlines(_SNIFFED_CHARACTERS))
        delimiter = find_delimiter(text, options)
        if delimiter == "\t":
            rows, _ = split_lines(text, options)
        else:
            rows = dict(enumerate(first_rows(text, delimiter), 1))
    return SentenceLines(rows, layout="", options_used=())


def _as_table(path: Path, options: DataOptions, progress: Progress, is_new: bool) -> Sheet | None:
    """The file as a table, or None if it is to be split at tabs."""
    is_csv = plain_suffix(path) == ".csv"
    if is_typed(path) or (is_csv and options.first_rules):
        return read_sheet(path, options, progress, is_new=is_new)
    if options.first_rules or options.delimiter == "tab" or (is_new and not is_csv):
        return None
    if options.delimiter != "auto":
        return read_sheet(path, options, progress, is_new=is_new)
    with open_text(path, options.encoding, "UTF-8 text") as file:
        lines = [line for line in file.readlines(_SNIFFED_CHARACTERS) if line.strip()]
    with_tabs = sum("\t" in line.strip() for line in lines)
    if with_tabs > len(lines) / 2 or (with_tabs and not is_csv):
        return None
    if is_csv and not is_new:
        return read_sheet(path, options, progress)
    # Plain sentences have commas too, but not the same number on every line.
    with suppress(InputError):
        sheet = read_sheet(path, options, progress)
        if np.mean(sheet.lengths == sheet.width) >= 0.8 and len(sheet) >= len(lines) / 2:
            return sheet
    return None


def _lines_of(sheet: Sheet) -> SentenceLines:
    lines = sheet.line_numbers.tolist()
    too_long = np.flatnonzero(sheet.lengths > len(sheet.columns))
    return SentenceLines(
        dict(zip(lines, sheet.head(len(sheet)), strict=True)),
        sheet.layout,
        sheet.options_used,
        {lines[index]: int(sheet.lengths[index]) for index in too_long},
        sheet.has_header,
        sheet.notes,
        sheet.warnings,
        sheet.ignored,
    )
