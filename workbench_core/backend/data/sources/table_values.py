"""Takes each row's number to predict from a table, and says if the numbers look like classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.number_columns import (
    GAPS,
    is_among,
    parse_numbers,
    some_filled,
    units_in,
    usual_unit,
)
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.columns import find_columns
from workbench_core.backend.data.sources.decimal_mark import decimal_mark
from workbench_core.backend.data.sources.features import first_rules
from workbench_core.backend.data.sources.label_guess import value_label
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_samples import read_samples
from workbench_core.backend.data.targets.values import Values
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_LARGEST = 1e100
_MOST_CLASSES = 5
_FEWEST_ROWS_A_CLASS = 5


def read_values(path: Path, options: DataOptions, progress: Progress) -> Listing:
    table = Table.read(path, options, progress)
    columns = find_columns(table, options)
    label = value_label(table, columns, options)
    (column,) = label.columns
    name = table.names[column]
    numeric = [column, *(each for each in columns.free if columns.types.get(each) != "words")]
    warnings: tuple[str, ...] = ()
    if options.first_rules:
        mark = first_rules.decimal_mark(table, numeric)
        values = first_rules.parse_column(table, column, mark)
    else:
        mark, warnings = decimal_mark(table, numeric)
        values = _parse_values(table, column, mark)
    table = replace(table, sheet=replace(table.sheet, decimal=mark))  # The features share it.
    has_no_value = ~(np.abs(values) < _LARGEST)
    samples = read_samples(table, [column], options, progress, has_no_value)
    targets = Values(name, values[samples.rows])

    listing = samples.listing(targets)
    listing.warnings += warnings
    if label.guessed:
        listing.warnings.append(
            f"'{name}' is taken as the value to predict. Set data.label_column to confirm or "
            "change that."
        )
    if count := _count_classes(targets.values):
        listing.looks_like = "classification"
        if options.label_column == "auto":
            listing.warnings.append(
                f"'{name}' holds only {count} whole numbers, which look like classes. Set task to "
                "classification, or set data.label_column to confirm that they are amounts."
            )
    return listing


def _parse_values(table: Table, column: int, mark: str) -> np.ndarray:
    """NaN for a gap. A word is refused: it may be a value, such as ">500", that matters most."""
    cells = table.cells(column)
    gaps = is_among(cells, (*GAPS, "inf", "-inf"))
    values = parse_numbers(cells, mark, usual_unit(units_in(some_filled(cells, gaps))))
    strays = np.flatnonzero(np.isnan(values) & ~gaps)
    if len(strays):
        fix = "Correct or empty it, or set"
        if np.isnan(values).all():
            fix = "Set task to classification, or set"
        raise InputError(
            f"{table.where(strays[0])}: '{table.cell(strays[0], column)[:40]}' in the column "
            f"'{table.names[column]}' is not a number. {fix} data.label_column to the column to "
            "predict.",
            "data.label_column",
        )
    return values


def _count_classes(values: np.ndarray) -> int:
    """How many classes the values seem to number, or 0 if they seem to be amounts."""
    distinct = np.unique(values)
    are_few = 1 < len(distinct) <= min(_MOST_CLASSES, len(values) / _FEWEST_ROWS_A_CLASS)
    are_digits = np.array_equal(distinct, np.arange(10)) and len(values) >= 100
    return len(distinct) if are_digits or (are_few and not (distinct % 1).any()) else 0
