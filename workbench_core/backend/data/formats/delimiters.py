"""Tells which character separates the cells of a text file."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress

from workbench_core.backend.data.formats.cells import FIRST_ROWS, stripped
from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.spec.experiment.data_options import DataOptions

NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_USUAL = "\t;,|"
"""In order of preference. Commas come late, because they are also decimal marks."""
HINT = re.compile(r'"?sep=(.)"?[\r\n]')
"""The first line by which Excel names the delimiter."""


def find_delimiter(start: str, options: DataOptions) -> str:
    """The delimiter of the file whose text begins with `start`."""
    if options.delimiter != "auto":
        return {"tab": "\t", "space": " "}.get(options.delimiter, options.delimiter)
    if hint := HINT.match(start):
        return hint[1]
    if options.first_rules:
        return max(_USUAL, key=lambda each: _agreement(_first_widths(start, each)))
    widths = {each: [len(row) for row in first_rows(start, each)] for each in _USUAL}
    best = _USUAL[0]
    for rival in _USUAL[1:]:
        if _is_better(widths[rival], widths[best]):
            best = rival
    return " " if _is_aligned_by_spaces(start, widths[best]) else best


def first_rows(text: str, delimiter: str) -> list[list[str]]:
    """The first rows that are neither blank nor comments, with any empty cells at their ends."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # Reading the file names the line.
        for row in csv.reader(_lines(text, delimiter), delimiter=delimiter, skipinitialspace=True):
            if stripped(row) and not row[0].startswith("# "):
                rows.append(row)
            if len(rows) == FIRST_ROWS:
                break
    return rows


def _first_widths(text: str, delimiter: str) -> list[int]:
    """The widths that the first release went by, which left out empty cells at a row's end."""
    widths: list[int] = []
    try:
        for row in csv.reader(_lines(text, delimiter), delimiter=delimiter, skipinitialspace=True):
            if cells := stripped(row):
                widths.append(len(cells))
            if len(widths) == FIRST_ROWS:
                break
    except csv.Error:
        return []
    return widths


def _lines(text: str, delimiter: str) -> io.StringIO:
    return io.StringIO(text.replace("\t", " ") if delimiter == " " else text, newline="")


def _commonest(widths: list[int]) -> int:
    counts = Counter(width for width in widths if width > 1)
    return max(counts, key=counts.__getitem__, default=0)


def _agreement(widths: list[int]) -> float:
    """The share of rows that have the same width. It is rounded, so that near ties are ties."""
    return round(widths.count(_commonest(widths)) / max(len(widths), 1), 1)


def _is_better(rival: list[int], best: list[int]) -> bool:
    """Whether the rows' widths under a less preferred delimiter show that it is the right one."""
    if _agreement(rival) != _agreement(best) or not _agreement(best):
        return _agreement(rival) > _agreement(best)
    # In `1.jpg,cat;dog` both fit every row of data, but only the comma also splits the header.
    first = best.index(_commonest(best))
    return first > 0 and rival[first - 1 : first + 1] == [_commonest(rival)] * 2


def _is_aligned_by_spaces(text: str, best: list[int]) -> bool:
    """Whether spaces and tabs separate columns of numbers, as in many of UCI's older tables."""
    rows = [stripped(row) for row in first_rows(text, " ")]
    widths = [len(row) for row in rows]
    numbers = sum(looks_numeric(cell) for row in rows for cell in row[:50])
    if _agreement(widths) < 0.9 or numbers <= sum(min(width, 50) for width in widths) / 2:
        return False
    if _agreement(best) < 0.5:
        return True
    # A tab may come before the last column alone, and then the first cell holds all the numbers.
    first_cells = [row[0].split() for row in first_rows(text, "\t")]
    has_marks = any(mark in text for mark in ",;|")
    return not has_marks and all(
        len(words) > 2 and all(map(looks_numeric, words)) for words in first_cells
    )
