"""Reads delimited text as people and spreadsheets save it, into a header and rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from workbench_core.backend.data.listing import Progress
from workbench_core.errors import InputError

MAX_BYTES = 512 * 2**20
_DELIMITERS = "\t;,|"
_SNIFFED_ROWS = 200


@dataclass
class Sheet:
    path: Path
    delimiter: str
    rows: list[list[str]]
    """From the first row of full width on, which may be a header. Cells are stripped."""
    lines: list[int]
    width: int


def read_sheet(path: Path, progress: Progress) -> Sheet:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 512 MiB. Save it as NPZ or HDF5 arrays.")
    text = decode_text(path.read_bytes(), path)
    hint = re.match(r'"?sep=(.)"?[\r\n]', text)
    delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda d: _fit(text[: 2**20], d))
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
    widths = Counter(map(len, rows[:_SNIFFED_ROWS]))
    width = max(widths, key=lambda w: (widths[w] * (w > 1), w), default=0)
    if width < 2:
        raise InputError(
            f"{path} has no table of two or more columns. Separate them by commas, semicolons "
            "or tabs."
        )
    # Above the header may stand a title, or notes such as "Exported:,today".
    start = next(i for i, row in enumerate(rows) if len(row) >= width - 1 and len(row) > 1)
    return Sheet(path, delimiter, rows[start:], lines[start:], width)


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Without blank rows, and without the empty cells that spreadsheets pad rows with."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip().strip("\ufeff\u200b\x1a") for cell in row]
        if strict and any("\n" in cell and cell.count(delimiter) > len(cells) for cell in cells):
            raise csv.Error("a quoted cell runs on over the following rows")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _fit(text: str, delimiter: str) -> float:
    """The share of rows that agree on a width. A tie goes to the delimiter listed first."""
    try:
        widths = [len(row) for _, row in islice(_rows(text, delimiter, False), _SNIFFED_ROWS)]
    except csv.Error:
        return 0
    counts = Counter(width for width in widths if width > 1)
    return round(max(counts.values(), default=0) / max(len(widths), 1), 1)


def decode_text(raw: bytes, path: Path, wanted: str = "CSV UTF-8") -> str:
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
            f"{path}, line {line}, is not UTF-8, and the old encodings cannot be told apart. "
            f"Save it as {wanted}."
        ) from None
