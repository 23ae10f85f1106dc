"""Reads a table of features, or of image files, with a number to predict for each row."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.listing import Listing, Problem, Progress
from workbench_core.backend.data.sources import numbers, table
from workbench_core.backend.data.sources.columns import find_columns
from workbench_core.backend.data.sources.sheet import read_sheet
from workbench_core.backend.data.targets.values import Values
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if path.is_dir() or not table.recognises(path):
        raise InputError(f"Regression reads a CSV or TSV file, and {path} is none. Name one.")
    sheet = read_sheet(path, progress)
    columns = find_columns(sheet, options, numeric=True)
    problems: list[Problem] = []
    rows, name = table.labelled_rows(sheet, columns, problems), columns.names[columns.label]
    mark: str = options.decimal
    if mark == "auto":  # The target and the features share it.
        numeric = (columns.label, *columns.features)
        cells = ((line, row[c]) for line, row in rows.items() for c in numeric)
        mark = numbers.decimal_mark(cells, sheet.delimiter, str(path))
    values = {}
    for line, row in list(rows.items()):
        try:
            values[line] = numbers.parse_number(row[columns.label], mark)
        except ValueError:
            raise InputError(
                f"{path}, line {line}: '{row[columns.label][:40]}' in the column '{name}' is not "
                "a number. Correct it, or set data.label_column to the column to predict.",
                "data.label_column",
            ) from None
        if not math.fabs(values[line]) < 1e100:
            problems.append(Problem(f"{path}, line {line}", f"no value for '{name}'"))
            del rows[line]
    settled = options.model_copy(update={"decimal": mark})
    listing = table.samples_of(sheet, columns, rows, settled, problems, progress)
    guess = (
        f"'{name}' is taken as the value to predict. Set data.label_column to confirm or "
        "change that."
    )
    targets = Values(name, np.array([values[line] for line in rows]))
    return replace(listing, targets=targets, warnings=[guess] * columns.guessed)
