"""Decides whether a column holds numbers, booleans, dates, words, or nothing that can be used."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.date_columns import (
    date_order,
    looks_like_dates,
    parse_dates,
)
from workbench_core.backend.data.formats.number_columns import (
    is_currency,
    matches,
    units_in,
    usual_unit,
)
from workbench_core.backend.data.formats.word_columns import (
    are_booleans,
    lookalikes,
    parse_booleans,
    parse_words,
)
from workbench_core.backend.data.sources.column_names import names_dates, names_postcodes
from workbench_core.backend.data.sources.features.text_columns import TextColumn
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import ColumnType, DataOptions
from workbench_core.spec.protocol.reading import Role

_STRAY_SHARE = 0.1
_FEW_VALUES = 12
"""A column with no more values than this, some of them words, may be a scale such as 1, 2, 3+."""
_MANY_WORDS = 20
_FEWEST_NAMES = 5
_SENTENCE_LENGTH = 50
_MISSING_CODES = (-99, -999, -9999, -99999, -999999)


@dataclass(frozen=True)
class TypedColumn:
    """A feature's values in every row."""

    name: str
    holds: ColumnType
    values: np.ndarray
    """Numbers, 0 and 1, or days, with NaN for a gap. For words, an index in `words`, or -1."""
    words: pa.Array | None = None
    unit: str = ""
    day_first: bool | None = None
    """None unless dates are written so that their day and month could be mixed up."""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class KeptOut:
    """A column that is no feature after all."""

    name: str
    reason: str
    role: Role = "ignored"
    warnings: list[str] = field(default_factory=list)


def read_as(text: TextColumn, holds: ColumnType, options: DataOptions) -> TypedColumn:
    """Reads a column as `data.column_types` says. Cells that do not fit are gaps."""
    if holds == "words":
        return TypedColumn(text.name, holds, *parse_words(text.cells))
    if holds == "dates":
        column = _dates(text, options)
    elif holds == "booleans":
        column = TypedColumn(text.name, holds, parse_booleans(text.cells))
    else:
        unit = usual_unit(units_in(text.sample))
        column = TypedColumn(text.name, holds, text.numbers(unit), unit=unit)
    if len(text.sample) and np.isnan(column.values).all():
        example = text.quote(int(text.gaps.argmin()))
        raise InputError(
            f"data.column_types says that '{text.name}' holds {holds}, but none of its cells does, "
            f"such as {example}. Choose another type.",
            "data.column_types",
        )
    return column


def guess_kind(text: TextColumn, options: DataOptions) -> TypedColumn | KeptOut:
    if names_postcodes(text.name) and _are_all(text, r"\d{3,9}(\.0|-\d{3,4})?"):
        return _words(text)
    if names_dates(text.name) and _are_all(text, r"[12]\d{3}(0\d|1[0-2])[0-3]\d"):
        return _with_strays_as_gaps(_dates(text, options), text)
    values = text.numbers()
    strays = text.strays(values)
    if not len(strays):
        return _plain_numbers(text, values)
    if are_booleans(text.sample.to_pylist()) or len(pc.unique(text.sample)) == 1:
        distinct = pc.unique(text.cells.filter(~text.gaps))
        if len(distinct) <= _MANY_WORDS and are_booleans(distinct.to_pylist()):
            return TypedColumn(text.name, "booleans", parse_booleans(text.cells))
    if looks_like_dates(text.sample):
        return _with_strays_as_gaps(_dates(text, options), text)

    units = units_in(text.sample)
    unit = usual_unit(units)
    if unit:
        values = text.numbers(unit)
        strays = text.strays(values)
    if _are_numbers_with_strays(text, values, strays):
        return _with_strays_as_gaps(TypedColumn(text.name, "numbers", values, unit=unit), text)
    column = _words(text)
    if _looks_numeric(text, units, strays):
        fate = "is kept out" if isinstance(column, KeptOut) else "is read as words"
        warning = (
            f"'{text.name}' {fate}, because its numbers are mixed with cells such as "
            f"{text.quote(strays[0])}. Write them all alike, or set data.column_types to words, "
            "or to numbers to make gaps of such cells."
        )
        return replace(column, warnings=[warning])
    return column


def _are_all(text: TextColumn, pattern: str) -> bool:
    """Whether a sample of the filled cells is of that form."""
    return len(text.sample) > 0 and bool(matches(text.sample, pattern).all())


def _plain_numbers(text: TextColumn, values: np.ndarray) -> TypedColumn | KeptOut:
    filled = values[~np.isnan(values)]
    if not len(filled):
        return KeptOut(text.name, "it is empty")
    lowest = filled.min()
    if lowest == filled.max() and len(filled) < len(values):
        return _words(text)  # Only whether the cell is filled can matter.
    warnings = []
    if lowest in _MISSING_CODES and filled[filled > lowest].min(initial=0) > lowest / 2:
        warnings.append(
            f"'{text.name}' holds {lowest:g}, far below its other numbers. If that marks a missing "
            "value, empty those cells; otherwise set data.column_types to numbers."
        )
    return TypedColumn(text.name, "numbers", values, warnings=warnings)


def _are_numbers_with_strays(text: TextColumn, values: np.ndarray, strays: np.ndarray) -> bool:
    numbers = values[~np.isnan(values)]
    if len(strays) <= _STRAY_SHARE * (len(numbers) + len(strays)):
        return True
    if len(strays) == 1 and len(numbers) > 1:
        return True
    # A measurement may be "not taken" in most rows.
    few_words = pc.count_distinct(text.cells.take(strays)).as_py() <= 3
    return few_words and len(np.unique(numbers)) > _FEW_VALUES


def _looks_numeric(text: TextColumn, units: Counter[str], strays: np.ndarray) -> bool:
    """Whether a column that cannot be read as numbers was probably meant as numbers.

    Ranks such as 1st, seats such as 12C and tickets such as PC 17599 among plain ones were not.
    """
    meant = Counter(units)
    for unit in units:
        is_letter = len(unit) == 1 and unit.isupper() and unit not in "KMB"
        if unit in ("st", "nd", "rd", "th") or is_letter:
            del meant[unit]
    if meant.total() < len(text.sample) / 2:
        return False
    if any(is_currency(unit) for unit in meant) or meant.total() > 0.9 * len(text.sample):
        return True
    odd = pc.unique(text.cells.take(strays))
    are_codes = pc.mean(pc.match_substring_regex(odd, r"^\pL.*\d")).as_py() > 0.8
    return not (are_codes and len(odd) > _MANY_WORDS)


def _with_strays_as_gaps(column: TypedColumn, text: TextColumn) -> TypedColumn:
    strays = text.strays(column.values)
    if not len(strays):
        return column
    holds = f"numbers in {column.unit}" if column.unit else column.holds
    warning = (
        f"'{text.name}' is read as {holds}, and other cells such as {text.quote(strays[0])} as "
        f"gaps ({len(strays):,} in all). Correct them, or set data.column_types to "
        f"{column.holds} to confirm that."
    )
    return replace(column, warnings=[*column.warnings, warning])


def _dates(text: TextColumn, options: DataOptions) -> TypedColumn:
    order = date_order(text.cells)
    day_first, warnings = None, []
    if options.date_order != "auto":
        day_first = options.date_order == "day_first"
    elif order is not None:
        day_first = order.day_first
        if not order.shown:
            warnings.append(
                f"The dates in '{text.name}', such as {text.quote(int(text.gaps.argmin()))}, are "
                f"read with the {'day' if day_first else 'month'} first, though none shows which "
                "comes first. Set data.date_order to day_first or month_first."
            )
    days = parse_dates(text.cells, bool(day_first))
    return TypedColumn(text.name, "dates", days, day_first=day_first, warnings=warnings)


def _words(text: TextColumn) -> TypedColumn | KeptOut:
    count, filled = pc.count_distinct(text.cells).as_py(), np.count_nonzero(~text.gaps)
    count -= pc.count_distinct(text.cells.filter(text.gaps)).as_py()
    if count > max(filled / 2, _MANY_WORDS) or count == filled > _FEWEST_NAMES:
        if count == len(text.cells) and not pc.any(pc.match_substring(text.cells, " ")).as_py():
            return KeptOut(text.name, "kept out; it is different in every row", "id")
        return KeptOut(text.name, f"names or free text: {count:,} values in {filled:,} cells")
    codes, words = parse_words(text.cells)
    if len(words) == 1 and codes.min() == 0:
        return KeptOut(text.name, "it is the same in every row")
    if len(words) > _MANY_WORDS and pc.mean(pc.utf8_length(words)).as_py() > _SENTENCE_LENGTH:
        return KeptOut(text.name, "free text")
    warnings = []
    # Codes such as Aa and AA differ on purpose.
    pairs = [pair for pair in lookalikes(words[:1000].to_pylist()) if len(pair[0]) != 2]
    if pairs:
        warnings.append(
            f"'{pairs[0][0]}' and '{pairs[0][1]}' are separate words in '{text.name}'. If they "
            "are one, spell them alike; otherwise set data.column_types to words."
        )
    return TypedColumn(text.name, "words", codes, words, warnings=warnings)
