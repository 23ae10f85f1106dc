"""Parses a whole column of text as numbers, with their grouped digits, units and currencies."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.order import evenly_spaced

WORD_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?", ".", "<na>", "\\n")
"""What marks a missing value in any column, in lower case."""
GAPS = (
    *WORD_GAPS,
    *("none", "-", "--", "---", "–", "—", "..", "...", "nil", "nat", "n.a.", "nd", "n.d."),
    *("missing", "unknown", "(null)", "(blank)"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
)
"""What marks one among numbers, dates or booleans. Among words, `None` and `-` mean something."""

_SAMPLED = 200
_CURRENCY = r"(?:[A-Z]{0,3}[$£¥¢\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł)"
_UNIT = r"(?:[%‰°]|[^\W\d_])[^\d,;:|()\\]{0,11}[23]?"
_QUANTITY = re.compile(
    rf"[-+(]?(?P<before>{_CURRENCY})? ?[-+(]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?"
    rf" ?(?P<after>{_CURRENCY}|{_UNIT})?\)?"
)


class MarkCounts(NamedTuple):
    """How many cells show each decimal mark, and how many such as 1,234 could have either."""

    point: int
    comma: int
    doubtful: np.ndarray
    """The rows whose one mark is followed by three digits."""


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def is_among(cells: pa.Array, words: Sequence[str]) -> np.ndarray:
    """Whether each cell is one of `words`, which are in lower case."""
    return as_mask(pc.is_in(pc.utf8_lower(cells), pa.array(words, pa.string())))


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Whether the whole of each cell matches a regular expression."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def some_filled(cells: pa.Array, gaps: np.ndarray) -> pa.Array:
    """A few evenly spaced cells that are no gaps, from which a column's format is judged."""
    filled = np.flatnonzero(~gaps)
    if len(filled) > _SAMPLED:
        filled = filled[evenly_spaced(len(filled), _SAMPLED)]
    return cells.take(filled)


def units_in(cells: pa.Array) -> Counter[str]:
    """The unit or currency of each of a few cells that holds a quantity. A bare number has ""."""
    units: Counter[str] = Counter()
    for cell in _tidy(cells).to_pylist():
        if found := _QUANTITY.fullmatch(cell):
            units[(found["before"] or "") + (found["after"] or "")] += 1
    return units


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def usual_unit(units: Counter[str]) -> str:
    """The commonest unit, or the only currency, which is often written in some cells alone."""
    written = [unit for unit in units if unit]
    if len(written) == 1 and is_currency(written[0]):
        return written[0]
    return units.most_common(1)[0][0] if units else ""


def count_marks(cells: pa.Array) -> MarkCounts:
    rows = np.flatnonzero(as_mask(pc.match_substring_regex(cells, "[.,٫]")))
    if not len(rows):
        return MarkCounts(0, 0, rows)
    marked = _tidy(cells.take(rows))
    affix = r"[^\d.,]*"
    point = matches(marked, affix + _number_pattern(".") + affix)
    comma = matches(marked, affix + _number_pattern(",") + affix)
    return MarkCounts(int((point & ~comma).sum()), int((comma & ~point).sum()), rows[point & comma])


def parse_numbers(cells: pa.Array, mark: str, unit: str = "") -> np.ndarray:
    """Each cell's number in float64, or NaN if it is no finite number of that `unit`."""
    values = None if unit else _plain_numbers(cells, mark)
    if values is None:
        values = _written_numbers(_tidy(cells), mark, unit)
    return np.where(np.isfinite(values), values, np.nan)


def _plain_numbers(cells: pa.Array, mark: str) -> np.ndarray | None:
    """The quick way, for a column of gaps and of numbers as programs write them."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        cells[:_SAMPLED].cast(pa.float64())  # Failing is slow, so a few cells are tried first.
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _written_numbers(cells: pa.Array, mark: str, unit: str) -> np.ndarray:
    number = _number_pattern(mark)
    quoted = rf"\Q{unit}\E"
    if is_currency(unit):
        number = rf"(?:{quoted} ?)?{number}(?: ?{quoted})?"
        pattern = rf"[-+]?{number}|\({number}\)|{quoted} ?-{number}|{quoted} ?\({number}\)"
    elif unit:
        pattern = rf"[-+]?{number} ?{quoted}"
    else:
        pattern = rf"[-+]?{number}|\({number}\)"
    valid = matches(cells, pattern)
    text = cells.filter(valid)
    if unit:
        text = pc.replace_substring(text, unit, "")
    grouping = "," if mark == "." else "."
    present = _characters(text)
    # Accountants write a negative number in brackets.
    for old, new in ((grouping, ""), (" ", ""), ("'", ""), (")", ""), ("(", "-"), (",", ".")):
        if old.encode() in present:
            text = pc.replace_substring(text, old, new)
    values = np.full(len(cells), np.nan)
    values[valid] = text.cast(pa.float64()).to_numpy()
    return values


def _number_pattern(mark: str) -> str:
    """Matches a number without a sign. Digits may be grouped in threes, or as in India."""
    grouping = "," if mark == "." else "."
    in_threes = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"
    whole = rf"\d+|{in_threes}|{in_lakhs}"
    return rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def _tidy(cells: pa.Array) -> pa.Array:
    """Makes digits, signs, spaces and apostrophes ASCII."""
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    cells = pc.utf8_normalize(cells, "NFKC")
    present = set(_characters(cells).decode(errors="ignore"))
    plain = {"−": "-", "٫": ".", "’": "'", "٬": "'"}
    plain |= {each: str(unicodedata.decimal(each)) for each in present if each.isdecimal()}
    for old, new in plain.items():
        if old in present and old != new:
            cells = pc.replace_substring(cells, old, new)
    return cells


def _characters(cells: pa.Array) -> bytes:
    """All the cells' text in a row. Searching it is much quicker than searching each cell."""
    data = cells.buffers()[2]
    return b"" if data is None else data.to_pybytes()
