"""Parses a whole column of text as dates and times."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import as_mask, matches

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"(?: ?(?:z|utc|gmt|[a-z]{1,3}t))?(?: ?[-+]\d\d(?::?\d\d)?)?"
)
_TIME = rf"(?:[t ,_]+{_CLOCK})?"
_EITHER_ORDER = r"(?P<first>\d\d?)[-/.](?P<then>\d\d?)[-/.]" + _YEAR + _TIME
_COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
"""20240131 is as likely to be a number, so it is a date only in a column that is known as one."""
_PATTERNS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _TIME,
    _EITHER_ORDER,
    rf"{_WEEKDAY}{_DAY}[-/. ]*{_MONTH_NAME}[-/, ]*{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME}[- ]{_DAY}[-, ]+{_YEAR}{_TIME}",
    r"(?P<year>[12]\d{3})[-/](?P<month>0[1-9]|1[0-2])",
    rf"{_MONTH_NAME}[-, ]+(?P<year>\d{{4}})",
    _CLOCK,
    _COMPACT + r"t(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?P<half>)z?",
)
_TRIED_FIRST = 200
_LAST_SHORT_YEAR = 68
"""A year of two digits lies from 1969 to 2068, as in POSIX."""


class DateOrder(NamedTuple):
    """Whether the day comes before the month in dates such as 03/04/2020."""

    day_first: bool
    shown: bool
    """Whether some date, such as 25/04/2020, shows it. Otherwise it is the custom of the marks."""


def looks_like_dates(cells: pa.Array) -> bool:
    """Whether most of a few cells are dates, with their day and month in one order or the other."""
    cells = pc.utf8_lower(cells)
    if sum(matches(cells, pattern).sum() for pattern in _PATTERNS) <= len(cells) / 2:
        return False
    readable = (np.isfinite(parse_dates(cells, day_first)) for day_first in (True, False))
    return bool(np.logical_or(*readable).mean() > 0.5)


def date_order(cells: pa.Array) -> DateOrder | None:
    """The order of day and month, or None if no cell could be read in two ways."""
    start = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<then>\d\d?)[-/.]\d\d"
    found = pc.extract_regex(cells.filter(pc.match_substring_regex(cells, start)), start)
    if not len(found):
        return None
    first, then = _field(found, "first"), _field(found, "then")
    days_first, days_second = np.count_nonzero(first > 12), np.count_nonzero(then > 12)
    if days_first or days_second:
        return DateOrder(bool(days_first >= days_second), shown=True)
    return DateOrder(found.field("mark")[0].as_py() != "/", shown=bool((first == then).all()))


def parse_dates(cells: pa.Array, day_first: bool) -> np.ndarray:
    """Days since 1970 by the clock as it is written, or NaN. A time alone is a part of a day."""
    with suppress(pa.ArrowInvalid):
        return _iso_dates(cells)
    encoded = pc.dictionary_encode(cells)
    distinct = pc.utf8_lower(encoded.dictionary)
    days = np.full(len(distinct), np.nan)
    for pattern in (*_PATTERNS, _COMPACT):
        unread = np.flatnonzero(np.isnan(days))
        fitting = unread[matches(distinct.take(unread), pattern)]
        if len(fitting):
            days[fitting] = _days(
                pc.extract_regex(distinct.take(fitting), f"^{pattern}$"), day_first
            )
    return days[encoded.indices.to_numpy()]


def _iso_dates(cells: pa.Array) -> np.ndarray:
    """The quick way. Raises `ArrowInvalid` unless every cell is empty or as in ISO 8601."""
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    cells[:_TRIED_FIRST].cast(pa.timestamp("us"))  # Failing is slow.
    moments = cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _days(parts: pa.StructArray, day_first: bool) -> np.ndarray:
    """Puts together the parts that a pattern found. A date that does not exist gives NaN."""
    names = parts.type.names
    time = _time_of_day(parts) if "hour" in names else np.zeros(len(parts))
    if "year" not in names:
        return time
    year = _field(parts, "year")
    year = np.where(year < 100, year + np.where(year <= _LAST_SHORT_YEAR, 2000, 1900), year)
    if "first" in names:
        day, month = _field(parts, "first"), _field(parts, "then")
        if not day_first:
            day, month = month, day
    else:
        day = _field(parts, "day") if "day" in names else np.ones(len(parts))
        if "name" in names:
            month = pc.index_in(parts.field("name"), pa.array(_MONTHS)).to_numpy() + 1
        else:
            month = _field(parts, "month")
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = (each.astype("datetime64[D]").astype(np.int64) for each in (months, months + 1))
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(exists, start + day - 1 + time, np.nan)


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    hour, minute, second = (_field(parts, name) for name in ("hour", "minute", "second"))
    half = parts.field("half")
    on_twelve_hours = hour % 12 + 12 * as_mask(pc.equal(half, "pm"))
    hour = np.where(as_mask(pc.equal(half, "")), hour, on_twelve_hours)
    exists = (hour <= 24) & (minute < 60) & (second < 61)
    return np.where(exists, (hour * 3600 + minute * 60 + second) / 86_400, np.nan)


def _field(parts: pa.StructArray, name: str) -> np.ndarray:
    """One part as numbers. It is 0 where it was left out."""
    return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()
