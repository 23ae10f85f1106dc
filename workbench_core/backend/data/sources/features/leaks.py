"""Finds features that give the label away, and columns that only add up their neighbours."""

import numpy as np

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.sources.features.kinds import TypedColumn

_ROWS_EXAMINED = 20_000
_FEWEST_ROWS = 20
_FEWEST_GROUPS = 20
_FEWEST_FOR_THRESHOLDS = 50
_ERRORS_LEFT = 0.02
"""A feature gives a class away if it leaves this share of the errors of guessing the commonest."""
_CORRELATION = 0.999
_ROWS_SUMMED = 200
_MOST_TERMS = 100


def examined_rows(count: int) -> np.ndarray:
    return np.asarray(evenly_spaced(count, min(count, _ROWS_EXAMINED)), np.int64)


def tells_class(column: TypedColumn, rows: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a column's values, its gaps or thresholds on it tell the classes of `rows`."""
    values, classes = column.values[rows], classes[rows]
    allowed = _ERRORS_LEFT * (len(rows) - np.bincount(classes).max())
    if len(rows) < _FEWEST_ROWS or not allowed:
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    # Values that hardly recur would tell any label.
    if len(distinct) <= len(rows) / 5 and _errors(codes, classes) <= allowed:
        return True
    if column.words is not None:
        return False
    gaps = np.isnan(values)
    if gaps.any() and _errors(gaps.astype(np.int64), classes) <= allowed:
        return True
    if len(rows) < _FEWEST_FOR_THRESHOLDS or _errors(codes, classes):
        return False
    in_order = classes[np.argsort(codes)]
    count = len(np.unique(classes))
    return count <= len(rows) / 5 and int(np.count_nonzero(np.diff(in_order))) < count


def marks_groups(column: TypedColumn, rows: np.ndarray, classes: np.ndarray) -> bool:
    """Whether many words or whole numbers each go with one class, as patients' numbers do."""
    rows = rows[~np.isnan(column.values[rows])]
    values, classes = column.values[rows], classes[rows]
    if column.holds not in ("numbers", "words") or (values % 1).any():
        return False
    distinct, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    repeats = len(rows) - len(distinct)
    if len(distinct) < _FEWEST_GROUPS or repeats < len(rows) / 3:
        return False
    # A good measurement also goes with one class, but its neighbouring values do too.
    shares = np.bincount(classes[first_rows]) / len(distinct)
    by_chance = 1 - shares @ shares
    changes = np.mean(np.diff(classes[first_rows]) != 0)
    if repeats * by_chance < _FEWEST_ROWS or changes < by_chance / 2:
        return False
    return bool(_errors(codes, classes) <= _ERRORS_LEFT * repeats * by_chance)


def _errors(codes: np.ndarray, classes: np.ndarray) -> int:
    """How many rows are not of the commonest class among the rows with their code."""
    class_count = classes.max() + 1
    pairs, counts = np.unique(codes * class_count + classes, return_counts=True)
    commonest = np.zeros(codes.max() + 1, np.int64)
    np.maximum.at(commonest, pairs // class_count, counts)
    return len(codes) - int(commonest.sum())


def tells_value(column: TypedColumn, rows: np.ndarray, targets: np.ndarray) -> bool:
    """Whether a column is the target in other units, or its logarithm or the like."""
    if column.holds != "numbers":
        return False
    rows = rows[~np.isnan(column.values[rows])]
    values, targets = column.values[rows].astype(np.float64), targets[rows]
    if len(rows) < _FEWEST_ROWS or not (np.ptp(values) and np.ptp(targets)):
        return False
    ranks = [np.unique(each, return_inverse=True)[1] for each in (values, targets)]
    if np.array_equal(ranks[0], ranks[1]) or np.array_equal(ranks[0], ranks[1].max() - ranks[1]):
        return True
    return bool(abs(np.corrcoef(values, targets)[0, 1]) > _CORRELATION)


def terms_of(total: str, numbers: dict[str, np.ndarray]) -> list[str]:
    """The neighbouring columns that add up to `total`, if any do. `numbers` is in table order."""
    names = list(numbers)
    position = names.index(total)
    rows = evenly_spaced(len(numbers[total]), min(len(numbers[total]), _ROWS_SUMMED))
    wanted = numbers[total][rows]
    if len(np.unique(wanted)) < 5:
        return []
    for neighbours in (names[:position][::-1], names[position + 1 :]):
        running = np.zeros(len(wanted))
        for count, name in enumerate(neighbours[:_MOST_TERMS], 1):
            running += np.nan_to_num(numbers[name][rows])
            if np.mean(np.isclose(running, wanted, rtol=1e-4, atol=0)) >= 0.95:
                return neighbours[:count] if count > 1 else []
    return []
