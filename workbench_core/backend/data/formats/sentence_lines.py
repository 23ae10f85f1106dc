"""Reads a text file that has one sentence, or one pair of sentences, on each line."""

import re
from pathlib import Path

from workbench_core.backend.data.formats.sheet import Rows, read_sheet
from workbench_core.backend.data.formats.text import MAX_BYTES, decode_text
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

LAYOUT = "Put a sentence, a tab and its translation on each line."
_HEADERS = frozenset(("source", "src", "input", "sentence", "english", "en", "eng", "source_text"))
_QUOTED = re.compile(r'"([^"]|"")*"')


def read_lines(path: Path, progress: Progress) -> Rows:
    """The cells of each line, without the header if there is one."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a text file of up to 512 MiB. {LAYOUT}")
    if path.suffix.lower() == ".csv":
        sheet = read_sheet(path, DataOptions(), progress)
        rows = dict(zip(sheet.lines, sheet.rows, strict=True))
    else:
        rows = _tab_separated(decode_text(path.read_bytes(), path, "UTF-8 text"))
    if len(rows) > 1:
        first = next(iter(rows))
        if any(cell.lower() in _HEADERS for cell in rows[first][:2]):
            del rows[first]
    # Tatoeba's exports put an id before each sentence.
    if all(len(cells) >= 4 and (cells[0] + cells[2]).isdecimal() for cells in rows.values()):
        return {line: cells[1::2] for line, cells in rows.items()}
    return rows


def _tab_separated(text: str) -> Rows:
    """Not parsed as CSV, because quotation marks usually belong to the sentences."""
    rows = {
        number: [cell.strip().strip("\ufeff") for cell in line.split("\t")]
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1)
        if line.strip("\t \x1a\ufeff")
    }
    all_quoted = all(_QUOTED.fullmatch(cell) for cells in rows.values() for cell in cells)
    return {line: [_unquoted(cell, all_quoted) for cell in cells] for line, cells in rows.items()}


def _unquoted(cell: str, all_quoted: bool) -> str:
    """Removes the quotes that a program added: it doubles inner ones, or quotes every cell."""
    if (all_quoted or '""' in cell[1:-1]) and _QUOTED.fullmatch(cell):
        return cell[1:-1].replace('""', '"')
    return cell
