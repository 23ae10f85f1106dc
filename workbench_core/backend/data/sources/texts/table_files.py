"""Opens a table of texts in any of its formats, and finds its header."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from workbench_core.backend.data.formats.cells import Cells, stripped
from workbench_core.backend.data.formats.delimited import allow_long_cells
from workbench_core.backend.data.formats.fasttext import is_fasttext, read_fasttext
from workbench_core.backend.data.formats.json_records import read_json_records
from workbench_core.backend.data.formats.sheet import Sheet, is_typed, read_sheet, table_in
from workbench_core.backend.data.formats.tab_separated import split_lines
from workbench_core.backend.data.formats.text import (
    encoding_for_new_file,
    encoding_warnings,
    open_text,
    plain_suffix,
)
from workbench_core.backend.data.sources.column_names import simplified
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_header import (
    LAST_HEADER_ROW,
    ROWS_EXAMINED,
    Header,
    find_header,
    header_at,
    without_header,
)
from workbench_core.backend.data.sources.texts.columns import TEXT_NAMES
from workbench_core.backend.data.sources.texts.kinds_of_file import JSON_SUFFIXES
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_SNIFFED_CHARACTERS = 2**16


def open_table(
    path: Path, options: DataOptions, progress: Progress, *, is_new: bool = False
) -> Table:
    """`is_new` is for a table to predict on, for which one column is enough."""
    if is_new and not is_typed(path):
        encoding = encoding_for_new_file(path, options.encoding)
        options = options.model_copy(update={"encoding": encoding, "delimiter": "auto"})
    if plain_suffix(path) in JSON_SUFFIXES:
        sheet = read_json_records(path, options)
    elif not is_typed(path) and is_fasttext(path, options):
        sheet = read_fasttext(path, options)
    elif not is_typed(path) and _has_tabs(path, options):
        sheet = _read_tab_separated(path, options, is_new)
    else:
        sheet = read_sheet(path, options, progress, is_new=is_new)
    table = Table.below(_header(sheet, options), sheet, options, has_texts=True)
    table.require_rows()
    return table


class LoneColumn(NamedTuple):
    """The only column of a table."""

    name: str
    texts: dict[int, str]
    """By the number of the line on which each ends."""


def lone_column(path: Path, names: Iterable[str], options: DataOptions) -> LoneColumn | None:
    """The texts of a table whose header is just one of `names`, or a name such as `text`.

    Under such a header, a comma or a semicolon is part of the text.
    """
    if plain_suffix(path) not in (".csv", ".tsv"):
        return None
    with open_text(path, encoding_for_new_file(path, options.encoding), "CSV UTF-8") as file:
        name = file.readline().strip().strip('"')
        if name not in names and not (name.isalpha() and simplified(name) in TEXT_NAMES):
            return None
        below_header = io.StringIO(file.read().replace("\0", ""), newline="")
    allow_long_cells()
    rows = csv.reader(below_header, delimiter="\0", strict=True)
    texts = {}
    try:
        for row in filter(None, rows):
            texts[rows.line_num + 1] = row[0]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {rows.line_num + 1}: {error}. Check its quotation marks."
        ) from None
    return LoneColumn(name, texts)


def _has_tabs(path: Path, options: DataOptions) -> bool:
    if options.delimiter != "auto":
        return options.delimiter == "tab"
    with open_text(path, options.encoding, "CSV UTF-8") as file:
        lines = [line for line in file.readlines(_SNIFFED_CHARACTERS) if line.strip()]
    with_tabs = sum("\t" in line.strip() for line in lines)
    # Texts of many lines leave few lines with a tab, so the file's name counts too.
    if plain_suffix(path) == ".tsv":
        return with_tabs > 1
    return with_tabs > 0.9 * len(lines) and not lines[0].startswith(("sep=", '"sep='))


def _read_tab_separated(path: Path, options: DataOptions, is_new: bool) -> Sheet:
    """Many such files have no quoting, so a text may begin with a mark that is never closed."""
    with open_text(path, options.encoding, "UTF-8 text") as file:
        by_line, _ = split_lines(file.read().replace("\0", "").lstrip("\ufeff"), options)
    rows = {line: kept for line, row in by_line.items() if (kept := stripped(row))}
    widest = max(map(len, rows.values()), default=0)
    cells = Cells.joined([Cells.of_rows(list(rows.values()), list(rows), widest)])
    return replace(
        table_in(cells, path, options, is_new, "Put a text, a tab and its class on each line."),
        delimiter="\t",
        layout="a table separated by tabs",
        warnings=encoding_warnings(path, options.encoding),
        options_used=("encoding", "delimiter"),
    )


def _header(sheet: Sheet, options: DataOptions) -> Header:
    """A name such as `text` marks the header. A row with a sentence in it is none."""
    if sheet.has_header:
        return header_at(sheet, 0)
    known = {*TEXT_NAMES, simplified(options.text_column)} - {"auto", ""}
    known = {name for name in known if not name.isdecimal()}
    rows = sheet.head(ROWS_EXAMINED)
    for index, row in enumerate(rows[:LAST_HEADER_ROW]):
        if len(row) >= sheet.width - 1 and _are_names(row):
            # A class may be called `question`, but then other rows have it too.
            others = {cell for other in rows if other != row for cell in other}
            if any(simplified(cell) in known and cell not in others for cell in row):
                header = header_at(sheet, index)
                if len(header.names) >= sheet.width:
                    return header
    header = without_header(sheet.width)
    with suppress(InputError):
        header = find_header(sheet, options)
    if header.first_row and (sheet.width == 1 or not _could_be_header(header, sheet)):
        return without_header(sheet.width)
    return header


def _are_names(cells: list[str]) -> bool:
    return all(
        len(cell.split()) <= 3 and not cell.endswith((".", "!", "?", "。")) for cell in cells
    )


def _could_be_header(header: Header, sheet: Sheet) -> bool:
    """Forms have whole questions as names, so only a class that recurs below tells against it."""
    if _are_names(header.names):
        return True
    is_other_row = pc.not_equal(sheet.columns[0], header.names[0])
    for name, cells in zip(header.names[1:], sheet.columns[1:], strict=False):
        is_other_row = pc.or_(is_other_row, pc.not_equal(cells, name))
    return not any(
        name and pc.any(pc.and_(pc.equal(cells, name), is_other_row)).as_py()
        for name, cells in zip(header.names, sheet.columns, strict=False)
    )
