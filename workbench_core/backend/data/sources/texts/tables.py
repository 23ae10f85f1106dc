"""Reads texts and their classes from a table, or from a table for each split."""

from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.tag_lists import looks_like_tags
from workbench_core.backend.data.formats.word_columns import whole_numbers_plain
from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_classes import class_name_warnings, has_no_label
from workbench_core.backend.data.sources.table_samples import splits_in
from workbench_core.backend.data.sources.texts.columns import (
    LABEL_NAMES,
    TEXT_NAMES,
    TextColumns,
    find_text_columns,
    holds_prose,
)
from workbench_core.backend.data.sources.texts.found import EMPTY, FoundTexts, tidied
from workbench_core.backend.data.sources.texts.table_files import open_table
from workbench_core.backend.data.splits import TEST
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

_OPTIONS = ("text_column", "label_column", "id_column", "ignore_columns", "quoted_cells")
_WITHHELD = "-1"
"""The label that published test sets give every row, if their labels are secret."""
_MANY_CLASSES = 20


def read_tables(
    paths: dict[Path, int], found: FoundTexts, options: DataOptions, progress: Progress
) -> None:
    """Adds the texts of each table to its split. The first table decides what the columns are."""
    tables = [_open(path, split, options, progress) for path, split in paths.items()]
    first = tables[0]
    columns = find_text_columns(first, options)
    for table, split in zip(tables, paths.values(), strict=True):
        _add_rows(table, split, first, columns, found, options)
        found.files.append(table.path)
        found.options_used += (*_OPTIONS, *table.sheet.options_used)
        found.problems += table.problems
        found.ignored += table.sheet.ignored
        found.notes += table.sheet.notes
        found.warnings += table.sheet.warnings
    found.columns = columns.readings
    found.layout = f"texts and their classes, in {first.sheet.layout}"
    if len(tables) > 1:
        found.notes.append(f"The splits are the files {list_names(path.name for path in paths)}.")
    if not first.has_header:
        found.notes.append("The table has no header, so its columns are known by number.")
    found.warnings += columns.warnings
    found.warnings += _class_warnings(found.labels, first.names[columns.label], options)


def is_table_of_texts(path: Path, options: DataOptions, progress: Progress) -> bool:
    """Whether it has sentences, and no other features unless the sentences are named as texts."""
    table = open_table(path, options, progress)
    try:
        columns = find_text_columns(table, options)
    except InputError as error:
        prose = [name for at, name in enumerate(table.simplified) if holds_prose(table, at)]
        has_texts = len(prose) == 1 and prose[0] in TEXT_NAMES
        return has_texts and error.key == "data.label_column" and len(table.names) > 2
    classes = [name for name in table.cells(columns.label).unique().to_pylist() if name]
    if len(classes) < 2:
        return False
    if not table.has_header and all(name.endswith((".", "!", "?", "。")) for name in classes):
        return False  # They are the ends of sentences that have a comma.
    has_more_prose = any(holds_prose(table, column) for column in columns.others)
    if has_more_prose and table.simplified[columns.label] not in LABEL_NAMES:
        return False  # They may be sentences and their translations.
    is_named = table.simplified[columns.text] in TEXT_NAMES
    return holds_prose(table, columns.text) and (is_named or not columns.others)


def _open(path: Path, split: int, options: DataOptions, progress: Progress) -> Table:
    try:
        return open_table(path, options, progress)
    except InputError:
        if split != TEST:
            raise
        return open_table(path, options, progress, is_new=True)  # It may hold just the texts.


def _add_rows(
    table: Table,
    split: int,
    first: Table,
    columns: TextColumns,
    found: FoundTexts,
    options: DataOptions,
) -> None:
    label = _same_column(table, first, columns.label)
    if label is None and split == TEST:
        found.ignored.append(Ignored(what=table.path.name, reason="its test rows have no label"))
        return
    label_cells = whole_numbers_plain(table.cells(_required(table, first, columns.label)))
    labels, unlabelled = label_cells.to_pylist(), has_no_label(label_cells, options)
    texts = table.cells(_required(table, first, columns.text)).to_pylist()
    splits = np.full(len(table), split)
    if table is first and columns.split is not None:
        splits = splits_in(table, columns.split)
    groups = None
    if columns.group is not None:
        groups = table.cells(_required(table, first, columns.group)).to_pylist()
    is_test = splits == TEST
    if {labels[row] for row in np.flatnonzero(is_test)} == {_WITHHELD}:
        unlabelled = unlabelled | is_test
    if secret := int((unlabelled & is_test).sum()):
        what = f"{counted(secret, 'test row')} of {table.path.name}"
        found.ignored.append(Ignored(what=what, reason="they have no label"))
    for row in np.flatnonzero(~(unlabelled & is_test)).tolist():
        text, name = tidied(texts[row]), table.where(row)
        if unlabelled[row] or not text:
            found.problems.append(problem(name, "no label" if text else EMPTY))
            continue
        found.add(text, name, labels[row], int(splits[row]))
        if groups is not None:
            found.groups.append(groups[row] or name)


def _same_column(table: Table, first: Table, column: int) -> int | None:
    """The column of `table` that matches one of the first table's."""
    if table.has_header and first.has_header:
        return table.find(first.names[column])
    if len(table.names) != len(first.names):
        return None
    if table.has_header != first.has_header:
        raise InputError(
            f"Only one of {first.path} and {table.path.name} names its columns in a first row. "
            "Give both the same header."
        )
    return column


def _required(table: Table, first: Table, column: int) -> int:
    same = _same_column(table, first, column)
    if same is None:
        raise InputError(
            f"{table.path} lacks the column '{first.names[column]}' that {first.path.name} has. "
            "Give both the same columns, or move it out of the folder."
        )
    return same


def _class_warnings(labels: list[str], column: str, options: DataOptions) -> list[str]:
    classes = sorted(set(labels))
    warnings = list(class_name_warnings(classes, options))
    if len(classes) > max(len(labels) / 4, _MANY_CLASSES):
        warnings.append(
            f"'{column}' has {len(classes):,} values in {len(labels):,} rows, and each is taken as "
            "a class. Check data.label_column."
        )
    elif looks_like_tags(classes):
        warnings.append(
            f"'{column}' seems to hold several tags in a cell, and each combination is taken as a "
            "class. Give each text one class."
        )
    return warnings
