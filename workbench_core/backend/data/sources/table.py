"""Reads a CSV or TSV file: image files with their labels, or numeric features with theirs."""

import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats import numbers
from workbench_core.backend.data.formats.sheet import Rows, Sheet, is_table, read_sheet
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample, first_problem, problem
from workbench_core.backend.data.sources.columns import Columns, find_columns
from workbench_core.backend.data.sources.file_finder import FileFinder, false_matches
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.stores import ArrayStore, FileStore, Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import TABLE_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_LARGEST = float(np.finfo(np.float32).max)
_NO_LABEL = ("", "nan", "n/a", "#n/a", "null")


class TableSamples(NamedTuple):
    """What a table holds apart from its labels."""

    store: Store
    inputs: Inputs
    splits: np.ndarray
    groups: list[str] | None

    def listing(
        self, targets: Targets, problems: list[SampleProblem], warnings: list[str]
    ) -> Listing:
        return Listing(
            self.store,
            self.inputs,
            targets,
            self.splits,
            self.groups,
            problems,
            warnings,
            options_used=TABLE_OPTIONS,
        )


def recognises(path: Path) -> bool:
    return is_table(path)


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    sheet = read_sheet(path, options, progress)
    columns = find_columns(sheet, options)
    problems: list[SampleProblem] = []
    rows = labelled_rows(sheet, columns, problems)
    samples = read_samples(sheet, columns, rows, options, problems, progress)
    # A spreadsheet writes 1 as 1.0 in a column that has a blank.
    names = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", row[columns.label]) for row in rows.values()]
    targets = ClassLabels.from_names(names)
    warnings = _class_name_warnings(targets.classes)
    count = len(targets.classes)
    suspiciously_many = options.label_column == "auto" and count > max(len(rows) / 2, 20)
    if columns.guessed or suspiciously_many:
        warnings.append(
            f"'{columns.names[columns.label]}' is taken as the class ({count:,} values in "
            f"{len(rows):,} rows). Set data.label_column to confirm or change that."
        )
    return samples.listing(targets, problems, warnings)


def labelled_rows(sheet: Sheet, columns: Columns, problems: list[SampleProblem]) -> Rows:
    """The rows of data that have a label, padded to the table's width."""
    rows = {}
    width = len(columns.names)
    for line, row in list(zip(sheet.lines, sheet.rows, strict=True))[columns.first_row :]:
        if row == columns.names or (row[0].startswith("#") and len(row) < width):
            continue  # A header repeated where two exports were joined, or a comment.
        row += [""] * (width - len(row))
        if len(row) > width:
            problems.append(problem(f"{sheet.path}, line {line}", f"{len(row)} cells, not {width}"))
        elif row[columns.label].lower() in _NO_LABEL:
            problems.append(problem(f"{sheet.path}, line {line}", "no label"))
        else:
            rows[line] = row
    return rows


def read_samples(
    sheet: Sheet,
    columns: Columns,
    rows: Rows,
    options: DataOptions,
    problems: list[SampleProblem],
    progress: Progress,
) -> TableSamples:
    """Finds each row's image or parses its features. Rows that fail are removed from `rows`."""
    path = sheet.path
    _require_rows(path, rows, problems)
    finder = FileFinder(path.parent, progress)
    file_column = _file_column(columns, rows, finder)
    store: Store
    inputs: Inputs
    if file_column is None:
        store = _parse_features(sheet, rows, columns, options, problems, progress)
        inputs = FeatureRows(columns=[columns.names[column] for column in columns.features])
    else:
        store = _find_files(path, rows, file_column, finder, problems, progress)
        inputs = Images()
    _require_rows(path, rows, problems)
    groups = None
    if columns.group is not None:
        groups = [row[columns.group] for row in rows.values()]
    splits = np.array([_split(path, line, row, columns) for line, row in rows.items()], np.int8)
    return TableSamples(store, inputs, splits, groups)


def _require_rows(path: Path, rows: Rows, problems: list[SampleProblem]) -> None:
    if not rows:
        raise InputError(f"{path} has no usable rows.{first_problem(problems)}")


def _file_column(columns: Columns, rows: Rows, finder: FileFinder) -> int | None:
    """The column of image files. One of ids counts if most of its first cells name an image."""
    if columns.path is not None:
        return columns.path
    candidates = columns.ids
    if not candidates and len(columns.features) == 1:
        candidates = columns.features
    first_rows = list(rows.values())[:20]
    for column in candidates:
        found = 0
        for row in first_rows:
            with suppress(BadSample):
                finder.find(row[column])
                found += 1
        if found > len(first_rows) / 2 or not columns.features:
            return column
    return None


def _find_files(
    path: Path,
    rows: Rows,
    column: int,
    finder: FileFinder,
    problems: list[SampleProblem],
    progress: Progress,
) -> FileStore:
    cells = {line: row[column] for line, row in rows.items()}
    files, missing = {}, {}
    for count, (line, cell) in enumerate(cells.items()):
        if count % 2000 == 0:
            progress("Finding the images", count, len(cells))
        try:
            files[line] = finder.find(cell)
        except BadSample as error:
            missing[line] = str(error)
    for line in false_matches(cells, files):
        missing[line] = f"no such image in or below {path.parent}"
    for line, reason in sorted(missing.items()):
        del rows[line]
        problems.append(problem(cells[line] or path, f"{reason} ({path.name}, line {line})"))
    return FileStore(path.parent, [files[line] for line in rows])


def _parse_features(
    sheet: Sheet,
    rows: Rows,
    columns: Columns,
    options: DataOptions,
    problems: list[SampleProblem],
    progress: Progress,
) -> ArrayStore:
    if not columns.features:
        raise InputError(
            f"{sheet.path} has neither a column of image files nor any features. Add one or other."
        )
    mark: str = options.decimal
    if mark == "auto":
        cells = ((line, row[column]) for line, row in rows.items() for column in columns.features)
        mark = numbers.decimal_mark(cells, sheet.delimiter, str(sheet.path))
    array = np.empty((len(rows), len(columns.features)), np.float32)
    kept = 0
    for count, (line, row) in enumerate(list(rows.items())):
        if count % 2000 == 0:
            progress("Reading the numbers", count, len(array))
        where = f"{sheet.path}, line {line}"
        try:
            array[kept] = _parse_row(row, columns, mark, where)
        except BadSample as error:
            problems.append(problem(where, error))
            del rows[line]
        else:
            kept += 1
    return ArrayStore(array[:kept], str(sheet.path), list(rows))


def _parse_row(row: list[str], columns: Columns, mark: str, where: str) -> list[float]:
    """Raises `BadSample` for a missing value, and `InputError` for one that is not a number."""
    values = []
    for column in columns.features:
        name = columns.names[column]
        try:
            value = numbers.parse_number(row[column], mark)
        except ValueError:
            raise InputError(
                f"{where}: '{row[column][:40]}' in the column '{name}' is not a number with the "
                f"decimal mark '{mark}'. Correct it, or list the column in data.ignore_columns."
            ) from None
        if math.isnan(value) or abs(value) > _LARGEST:
            raise BadSample(f"no value for '{name}'")
        values.append(value)
    return values


def _split(path: Path, line: int, row: list[str], columns: Columns) -> int:
    if columns.split is None:
        return TRAIN
    if (split := split_named(row[columns.split])) is None:
        raise InputError(
            f"{path}, line {line}: '{row[columns.split]}' is not train, val or test. Correct it, "
            f"or list '{columns.names[columns.split]}' in data.ignore_columns."
        )
    return split


def _class_name_warnings(classes: list[str]) -> list[str]:
    """Points out names that differ only in case or spacing, and names that mean "missing"."""
    first_spelling: dict[str, str] = {}
    lookalikes = []
    for name in classes:
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        first = first_spelling.setdefault(key, name)
        if first != name:
            lookalikes.append(
                f"'{first}' and '{name}' are separate classes. If they are one, spell them alike."
            )
    placeholders = [
        f"'{name}' is taken as a class. If it marks a missing label, empty those cells."
        for name in classes
        if name.lower() in numbers.MISSING
    ]
    return lookalikes[:10] + placeholders
