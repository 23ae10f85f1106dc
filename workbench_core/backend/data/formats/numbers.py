"""Parses a table's numbers, whichever decimal mark and digit grouping it uses."""

import math
import re
import unicodedata
from collections.abc import Iterable

from workbench_core.errors import InputError

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "."))
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_NUMBER_LIKE = re.compile(r"[-+]?[.,]*\d[\d.,]*([eE][-+]?\d+)?")
_TIDY = str.maketrans({"−": "-", "٫": ".", **dict.fromkeys(" \u00a0\u202f'’٬")})


def _tidy(cell: str) -> str:
    """Makes digits and signs ASCII, and removes the spaces and apostrophes that group digits."""
    return unicodedata.normalize("NFKC", cell).translate(_TIDY)


def looks_numeric(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(_tidy(cell)) is not None


def decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str, where: str) -> str:
    """The decimal mark, from the first number that shows it. `cells` come with their lines.

    Raises `InputError` if the numbers could all be read either way, as 1,234 can.
    """
    doubtful = None
    for line, cell in cells:
        cell = _tidy(cell)
        marks = [character for character in cell if character in ".,"]
        if not marks or not _NUMBER_LIKE.fullmatch(cell):
            continue
        if len(set(marks)) > 1 or not _GROUPED[marks[0]].fullmatch(cell):
            return marks[-1]
        if len(marks) > 1:  # A mark that occurs twice groups digits.
            return "," if marks[0] == "." else "."
        if doubtful is None and (marks[0] == "," or delimiter == ";"):
            doubtful = line, cell
    if doubtful:
        raise InputError(
            f"{where}, line {doubtful[0]}: '{doubtful[1]}' could be a decimal or thousands. Set "
            'data.decimal to "." or ",".',
            "data.decimal",
        )
    return "."


def parse_number(cell: str, mark: str) -> float:
    """A cell's number, or NaN if it is missing. Raises `ValueError` for any other text."""
    if cell.lower() in MISSING or (cell[0] == "#" and cell[-1] in "!?"):  # As in #DIV/0!
        return math.nan
    grouping = "," if mark == "." else "."
    if not cell.isascii() or " " in cell or "'" in cell:
        cell = _tidy(cell)
    if grouping in cell:
        whole, _, fraction = cell.partition(mark)
        if not _GROUPED[grouping].fullmatch(whole) or grouping in fraction:
            raise ValueError(cell)
        cell = cell.replace(grouping, "")
    if "_" in cell:  # Python would accept 1_000.
        raise ValueError(cell)
    return float(cell.replace(mark, "."))
