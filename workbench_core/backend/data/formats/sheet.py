"""Reads delimited text, in any of the ways that people and spreadsheets save it."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress

MAX_BYTES = 512 * 2**20
_DELIMITERS = "\t;,|"
_SNIFFED_ROWS = 200
_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xls")
"""Workbooks are among them only so that they get a message that says what to do."""

Rows = dict[int, list[str]]
"""The cells of each row, by its line number."""


@dataclass
class Sheet:
    """The cells of a table, as text."""

    path: Path
    delimiter: str
    rows: list[list[str]]
    """The stripped cells, from the first row of full width on. That row may be a header."""
    lines: list[int]
    """Each row's line number."""
    width: int
    """The commonest number of cells in a row."""


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_sheet(path: Path, progress: Progress) -> Sheet:
    """Works out the encoding and the delimiter. Raises `InputError` if there is no table."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 512 MiB. Save it as NPZ or HDF5 arrays.")
    text = decode_text(path.read_bytes(), path)
    hint = re.match(r'"?sep=(.)"?[\r\n]', text)  # Excel's way of naming the delimiter.
    if hint:
        delimiter = hint[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _agreement(text[: 2**20], each))
    rows, lines = [], []
    try:
        for line, row in _rows(text, delimiter, strict=True):
            if not (hint and line == 1):
                rows.append(row)
                lines.append(line)
            if line % 20_000 == 0:
                progress(f"Reading {path.name}", line, 0)
    except csv.Error as error:
        line = lines[-1] + 1 if lines else 1
        raise InputError(f"{path}, line {line}: {error}. Check its quotation marks.") from None
    widths = Counter(len(row) for row in rows[:_SNIFFED_ROWS] if len(row) > 1)
    if not widths:
        raise InputError(
            f"{path} has no table of two or more columns. Separate them by commas, semicolons "
            "or tabs."
        )
    width = max(widths, key=lambda each: (widths[each], each))
    # The header may have a title above it, or notes such as "Exported:,today".
    start = next(i for i, row in enumerate(rows) if len(row) >= width - 1 and len(row) > 1)
    return Sheet(path, delimiter, rows[start:], lines[start:], width)


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number and without empty cells at its end."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip().strip("\ufeff\u200b\x1a") for cell in row]
        if strict and any("\n" in cell and cell.count(delimiter) > len(cells) for cell in cells):
            raise csv.Error("a quoted cell runs on over the following rows")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _agreement(text: str, delimiter: str) -> float:
    """The share of rows that have the same width. It is rounded, so that near ties are ties."""
    try:
        widths = [len(row) for _, row in islice(_rows(text, delimiter, False), _SNIFFED_ROWS)]
    except csv.Error:
        return 0
    counts = Counter(width for width in widths if width > 1)
    return round(max(counts.values(), default=0) / max(len(widths), 1), 1)


def decode_text(raw: bytes, path: Path, wanted: str = "CSV UTF-8") -> str:
    """Decodes UTF-8, UTF-16 or UTF-32. An error tells the user to save the file as `wanted`."""
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as {wanted}.")
    encoding = "utf-8-sig"
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:200]:
        encoding = "utf-16-le" if raw[1:200:2].count(0) > raw[:200:2].count(0) else "utf-16-be"
    try:
        return raw.decode(encoding).replace("\0", "")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}, is not UTF-8, and older encodings cannot be told apart. "
            f"Save it as {wanted}."
        ) from None
