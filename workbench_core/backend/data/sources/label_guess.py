"""Chooses the column, or the one-hot columns, that a table's samples are labelled by."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import (
    GAPS,
    is_among,
    matches,
    some_filled,
    units_in,
)
from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.tag_lists import looks_like_tags
from workbench_core.backend.data.sources import column_names as named
from workbench_core.backend.data.sources.columns import (
    Columns,
    chosen_labels,
    flag_columns,
    flags,
)
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names

FEW_CLASSES = 20
_LABEL_PREFIX = re.compile(r"(label|class|target|y)[\W_]", re.IGNORECASE)


class Label(NamedTuple):
    """The column that holds the labels, or several that are one-hot."""

    columns: list[int]
    guessed: bool = False
    """Whether another choice is plausible, so that the user should confirm this one."""
    overlapping: tuple[int, ...] = ()
    """Columns of 0 and 1 that look like the labels of a multi-label task."""


def class_label(table: Table, columns: Columns, options: DataOptions) -> Label:
    if chosen := chosen_labels(table, options):
        return Label(chosen)
    free = [column for column in columns.free if column not in columns.types]
    label = table.first_named(named.LABEL, columns.unclaimed)
    if label is not None:
        return Label([label]) if options.first_rules else _among_rivals(table, label, free)
    # Among features, a name such as `y` marks the label only in the last column.
    label = table.first_named(named.PERHAPS_LABEL, free if columns.has_paths else free[-1:])
    if label is not None:
        return Label([label])
    if options.first_rules:
        label = _guess_by_first_rules(table, free, columns.has_paths)
        guess = None if label is None else Label([label], guessed=True)
    else:
        guess = _guess(table, free, columns)
    if guess is None:
        raise _cannot_tell(table, free)
    return guess


def value_label(table: Table, columns: Columns, options: DataOptions) -> Label:
    """The number to predict, which by custom is in the last column."""
    if len(chosen := chosen_labels(table, options)) > 1:
        raise InputError(
            "Regression predicts one column. Empty data.label_columns, and set data.label_column.",
            "data.label_columns",
        )
    if chosen:
        return Label(chosen)
    free = [column for column in columns.free if column not in columns.types]
    candidates = columns.unclaimed
    if not options.first_rules and "x" in table.simplified and not columns.has_paths:
        # Beside `x`, a `y` that is not last is a coordinate.
        candidates = [
            each for each in candidates if table.simplified[each] != "y" or each in free[-1:]
        ]
    if (label := table.first_named(named.VALUE, candidates)) is not None:
        return Label([label])
    if not free:
        raise _cannot_tell(table, free, "the value to predict")
    label = free[-1]
    if not options.first_rules and not all(_holds_numbers(table, each) for each in free):
        numeric = [column for column in free if _holds_numbers(table, column)] or free
        by_name = table.first_named(named.PERHAPS_VALUE, numeric)
        label = numeric[-1] if by_name is None else by_name
    return Label([label], guessed=len(free) > 1)


def _among_rivals(table: Table, label: int, free: list[int]) -> Label:
    """A `class` in the middle of a table is a feature if another column is named as an outcome."""
    if table.simplified[label] != "class" or label in free[-1:]:
        return Label([label])
    rival = table.first_named(named.OUTCOME, free)
    if rival is None or not _could_be_classes(table, rival):
        return Label([label])
    return Label([label if label in free[:1] else rival], guessed=True)


def _guess(table: Table, free: list[int], columns: Columns) -> Label | None:
    if len(free) <= 1:
        return Label(free, guessed=True) if free else None
    binary = flag_columns(table, free)
    # With nothing else to learn from, ids must be the names of images.
    has_paths = columns.has_paths or (binary == free and bool(columns.ids))
    prefixed = [column for column in binary if _LABEL_PREFIX.match(table.names[column])]
    if len(prefixed) > 1:
        return _flag_label(table, prefixed, is_clear=True)
    if len(binary) > 1 and has_paths and _are_one_hot(flags(table, binary)):
        return Label(binary, guessed=binary != free)
    outcome = table.first_named(named.OUTCOME, free)
    if outcome is not None and _could_be_classes(table, outcome):
        return Label([outcome], guessed=True)

    at_the_end = _trailing(free, set(binary))
    with_text = [each for each in sorted({*free} - {*binary}) if _holds_text(table, each)]
    # pandas puts one-hot features last, after a label that comes first.
    if len(at_the_end) > 1 and with_text != free[:1]:
        label = _flag_label(table, at_the_end, is_clear=False)
        # A yes or no before the label is common, and so is a table of nothing but symptoms.
        if not has_paths and (len(at_the_end) == 2 or at_the_end == free):
            return label._replace(overlapping=())
        return label
    return _guess_one_column(
        table, free, columns.path is not None, last_is_binary=len(at_the_end) == 1
    )


def _guess_one_column(
    table: Table, free: list[int], has_paths: bool, last_is_binary: bool
) -> Label | None:
    """Takes the only column of words if it is at an end, or else a last column of few values."""
    with_words = [
        each for each in free if _holds_text(table, each) and _could_be_classes(table, each)
    ]
    only_words = with_words[0] if len(with_words) == 1 else None
    if has_paths or (only_words == free[0] and not last_is_binary):
        label = only_words
    elif _could_be_classes(table, free[-1]):
        label = free[-1]
    elif only_words is None and _count_distinct(table, free[0]) <= FEW_CLASSES:
        label = free[0] if _could_be_classes(table, free[0]) and not with_words else None
    else:
        label = only_words
    return None if label is None else Label([label], guessed=True)


def _trailing(columns: list[int], wanted: set[int]) -> list[int]:
    """The last of `columns`, as far back as they are all wanted."""
    start = len(columns)
    while start and columns[start - 1] in wanted:
        start -= 1
    return columns[start:]


def _flag_label(table: Table, binary: list[int], is_clear: bool) -> Label:
    """The last of several columns of 0 and 1 that are one-hot together, or else the very last."""
    values = flags(table, binary)
    ones = np.zeros(len(values), np.float32)
    start = len(binary)
    for index in reversed(range(len(binary))):
        ones += np.nan_to_num(values[:, index])
        if np.mean(ones > 1) > 0.01:
            break
        start = index
    if len(binary) - start > 1 and _are_one_hot(values[:, start:]):
        return Label(binary[start:], guessed=not is_clear or start > 0)
    return Label(binary[-1:], guessed=True, overlapping=tuple(binary))


def _are_one_hot(values: np.ndarray) -> bool:
    """A few rows may be faulty, or have no label."""
    ones = np.nansum(values, axis=1)
    return bool(np.mean(ones > 1) <= 0.01 and np.mean(ones == 1) >= 0.9)


def _holds_numbers(table: Table, column: int) -> bool:
    cells = table.cells(column, 1000)
    sample = some_filled(cells, is_among(cells, GAPS))
    return units_in(sample).total() > len(sample) / 2


def _holds_text(table: Table, column: int) -> bool:
    cells = [cell for cell in table.first_cells(column) if cell.lower() not in GAPS]
    return bool(cells) and not any(map(looks_numeric, cells))


def _holds_tags(table: Table, column: int) -> bool:
    distinct = pc.unique(table.cells(column, 1000)).to_pylist()
    return (
        _holds_text(table, column)
        and _could_be_classes(table, column)
        and looks_like_tags(distinct)
    )


def _count_distinct(table: Table, column: int) -> int:
    return pc.count_distinct(table.cells(column)).as_py()


def _could_be_classes(table: Table, column: int) -> bool:
    """Whether a column holds words or whole numbers that recur."""
    distinct = pc.unique(table.cells(column))
    distinct = distinct.filter(~is_among(distinct, GAPS))
    if not len(distinct) or len(distinct) > max(len(table) / 2, FEW_CLASSES):
        return False
    if len(distinct) == 1 and len(table) > FEW_CLASSES:
        return False
    return not matches(distinct, r"-?\d*[.,]\d*[1-9]\d*|\d{4}-\d\d-\d\d.*").mean() > 0.2


def _guess_by_first_rules(table: Table, free: list[int], has_paths: bool) -> int | None:
    """Takes the only candidate, the only column of text, or a last column of whole numbers."""
    if len(free) == 1:
        return free[0]
    with_text = [each for each in free if not any(map(looks_numeric, table.first_cells(each)))]
    if len(with_text) == 1:
        return with_text[0]
    if free and not with_text and not has_paths:
        last = [cell for cell in table.first_cells(free[-1]) if cell]
        if last and all(re.fullmatch(r"-?\d+(\.0*)?", cell) for cell in last):
            return free[-1]
    return None


def _cannot_tell(table: Table, free: list[int], what: str = "the class") -> InputError:
    message = (
        f"Cannot tell which column of {table.path} holds {what}. Set data.label_column to one "
        f"of: {list_names(table.names, 20)}."
    )
    tags = [column for column in free if _holds_tags(table, column)]
    if tags:
        message += f" To predict the tags in '{table.names[tags[0]]}', set task to multilabel."
    elif free and _holds_numbers(table, free[-1]):
        message += (
            f" To predict a number such as '{table.names[free[-1]]}', set task to regression."
        )
    return InputError(message, "data.label_column")
