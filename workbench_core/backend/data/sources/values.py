"""Reads a table of features, or of image files, with a number to predict for each row."""

import math
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats import numbers
from workbench_core.backend.data.formats.sheet import is_table, read_sheet
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import table
from workbench_core.backend.data.sources.columns import find_columns
from workbench_core.backend.data.targets.values import Values
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_LARGEST = 1e100


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if path.is_dir() or not is_table(path):
        raise InputError(f"Regression reads a CSV or TSV file, and {path} is not one. Name one.")
    sheet = read_sheet(path, options, progress)
    columns = find_columns(sheet, options, numeric=True)
    name = columns.names[columns.label]
    problems: list[SampleProblem] = []
    rows = table.labelled_rows(sheet, columns, problems)
    mark: str = options.decimal
    if mark == "auto":  # The target and the features share it.
        numeric = (columns.label, *columns.features)
        cells = ((line, row[column]) for line, row in rows.items() for column in numeric)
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
        if math.isnan(values[line]) or abs(values[line]) >= _LARGEST:
            problems.append(problem(f"{path}, line {line}", f"no value for '{name}'"))
            del rows[line]
    with_mark = options.model_copy(update={"decimal": mark})
    samples = table.read_samples(sheet, columns, rows, with_mark, problems, progress)
    warnings = []
    if columns.guessed:
        warnings.append(
            f"'{name}' is taken as the value to predict. Set data.label_column to confirm or "
            "change that."
        )
    targets = Values(name, np.array([values[line] for line in rows]))
    return samples.listing(targets, problems, warnings)


READER = Reader(read, (FeatureRows, Images))
