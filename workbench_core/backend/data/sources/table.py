"""Reads a CSV or TSV file: image files with their labels, or numeric features with theirs."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    index_classes,
    split_named,
)
from workbench_core.backend.data.sources import numbers
from workbench_core.backend.data.sources.columns import Columns, find_columns
from workbench_core.backend.data.sources.file_finder import FileFinder, stand_ins
from workbench_core.backend.data.sources.sheet import Sheet, read_sheet
from workbench_core.backend.data.stores import ArrayStore, FileStore, Store
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

Rows = dict[int, list[str]]
"""By line number."""
_LARGEST = float(np.finfo(np.float32).max)


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xls")


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    sheet = read_sheet(path, progress)
    columns = find_columns(sheet, options)
    problems: list[Problem] = []
    rows = labelled_rows(sheet, columns, problems)
    listing = samples_of(sheet, columns, rows, options, problems, progress)
    # A spreadsheet that has seen one blank writes 1 as 1.0.
    labels = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", row[columns.label]) for row in rows.values()]
    classes, indices = index_classes(labels)
    warnings = _lookalikes(classes) + [
        f"'{name}' is taken as a class. If it marks a missing label, empty those cells."
        for name in classes
        if name.lower() in numbers.MISSING
    ]
    if columns.guessed or (
        options.label_column == "auto" and len(classes) > max(len(rows) / 2, 20)
    ):
        warnings.append(
            f"'{columns.names[columns.label]}' is taken as the class ({len(classes):,} values in "
            f"{len(rows):,} rows). Set data.label_column to confirm or change that."
        )
    return replace(listing, classes=classes, labels=indices, warnings=warnings)


def samples_of(
    sheet: Sheet,
    columns: Columns,
    rows: Rows,
    options: DataOptions,
    problems: list[Problem],
    progress: Progress,
) -> Listing:
    """With no labels yet. Takes the rows that it cannot use out of `rows`."""
    path, finder = sheet.path, FileFinder(sheet.path.parent, progress)
    store: Store
    names: list[str] = []
    if rows and (column := _file_column(columns, rows, finder)) is not None:
        store = _files(path, rows, column, finder, problems, progress)
    elif rows:
        store = _features(sheet, rows, columns, options, problems, progress)
        names = [columns.names[c] for c in columns.features]
    if not rows:
        cause = f" For example, {problems[0].path}: {problems[0].reason}." if problems else ""
        raise InputError(f"{path} has no usable rows.{cause}")
    groups = None if columns.group is None else [row[columns.group] for row in rows.values()]
    splits = np.array([_split(path, line, row, columns) for line, row in rows.items()], np.int8)
    return Listing(store, [], np.zeros(len(rows), np.int64), splits, groups, names, problems)


def labelled_rows(sheet: Sheet, columns: Columns, problems: list[Problem]) -> Rows:
    rows, width = {}, len(columns.names)
    for line, row in list(zip(sheet.lines, sheet.rows, strict=True))[columns.first_row :]:
        if row == columns.names or (row[0].startswith("#") and len(row) < width):
            continue  # A header repeated where two exports were joined, or a comment.
        row += [""] * (width - len(row))
        if len(row) > width:
            problems.append(Problem(f"{sheet.path}, line {line}", f"{len(row)} cells, not {width}"))
        elif row[columns.label].lower() in ("", "nan", "n/a", "#n/a", "null"):
            problems.append(Problem(f"{sheet.path}, line {line}", "no label"))
        else:
            rows[line] = row
    return rows


def _file_column(columns: Columns, rows: Rows, finder: FileFinder) -> int | None:
    """A column of ids counts where most of its first cells name an image."""
    if columns.path is not None:
        return columns.path
    first = list(rows.values())[:20]
    headless = columns.features if len(columns.features) == 1 else []
    for column in columns.ids or headless:
        found = 0
        for row in first:
            with suppress(BadSample):
                found += bool(finder.find(row[column]))
        if found > len(first) / 2 or not columns.features:
            return column
    return None


def _files(
    path: Path,
    rows: Rows,
    column: int,
    finder: FileFinder,
    problems: list[Problem],
    progress: Progress,
) -> FileStore:
    found, missing = {}, {}
    for count, (line, row) in enumerate(rows.items()):
        if count % 2000 == 0:
            progress("Finding the images", count, len(rows))
        try:
            found[line] = row[column], finder.find(row[column])
        except BadSample as error:
            missing[line] = str(error)
    missing |= dict.fromkeys(stand_ins(found), f"no such image in or below {path.parent}")
    for line, reason in sorted(missing.items()):
        cell = rows.pop(line)[column] or str(path)
        problems.append(Problem(cell, f"{reason} ({path.name}, line {line})"))
    return FileStore(path.parent, [found[line][1] for line in rows])


def _features(
    sheet: Sheet,
    rows: Rows,
    columns: Columns,
    options: DataOptions,
    problems: list[Problem],
    progress: Progress,
) -> ArrayStore:
    if not columns.features:
        raise InputError(f"{sheet.path} has neither a column of image files nor any features.")
    mark: str = options.decimal
    if mark == "auto":
        cells = ((line, row[c]) for line, row in rows.items() for c in columns.features)
        mark = numbers.decimal_mark(cells, sheet.delimiter, str(sheet.path))
    array, kept = np.empty((len(rows), len(columns.features)), np.float32), 0
    for count, (line, row) in enumerate(list(rows.items())):
        if count % 2000 == 0:
            progress("Reading the numbers", count, len(array))
        values = []
        for column in columns.features:
            name = columns.names[column]
            try:
                values.append(numbers.parse_number(row[column], mark))
            except ValueError:
                raise InputError(
                    f"{sheet.path}, line {line}: '{row[column][:40]}' in the column '{name}' is "
                    f"not a number with the decimal mark '{mark}'. Correct it, or list the column "
                    "in data.ignore_columns."
                ) from None
            if not math.fabs(values[-1]) <= _LARGEST:
                problems.append(Problem(f"{sheet.path}, line {line}", f"no value for '{name}'"))
                del rows[line]
                break
        else:
            array[kept], kept = values, kept + 1
    return ArrayStore(array[:kept], str(sheet.path), np.array(list(rows)))


def _split(path: Path, line: int, row: list[str], columns: Columns) -> int:
    if columns.split is None:
        return TRAIN
    if (split := split_named(row[columns.split])) is None:
        raise InputError(
            f"{path}, line {line}: '{row[columns.split]}' is not train, val or test. Correct it, "
            f"or list '{columns.names[columns.split]}' in data.ignore_columns."
        )
    return split


def _gist(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def _lookalikes(classes: list[str]) -> list[str]:
    seen: dict[str, str] = {}
    return [
        f"'{first}' and '{name}' are separate classes. If they are one, spell them alike."
        for name in classes
        if (first := seen.setdefault(_gist(name), name)) != name
    ][:10]
