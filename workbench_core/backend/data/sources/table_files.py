"""Finds the column in which a table lists images, and the file that each of its cells means."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.sources.column_names import PLAIN_ID, words_of
from workbench_core.backend.data.sources.columns import Columns
from workbench_core.backend.data.sources.file_finder import FileFinder, false_matches
from workbench_core.backend.data.sources.folder_names import split_mentioned
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.stores import FileStore
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_CELLS_TRIED = 20
_IMAGE_WORDS = {"image", "img", "photo", "picture", "file", "scan"}


def finder_for(table: Table, options: DataOptions, progress: Progress) -> FileFinder:
    """Of namesakes in several splits' folders, it takes that of the split which the table names."""
    split = None
    if not options.first_rules:
        split = split_mentioned(table.path.name) or TRAIN
    return FileFinder(table.path.parent, progress, split)


def file_column(
    table: Table, columns: Columns, features: list[int], finder: FileFinder
) -> int | None:
    """The column of image files. One of ids counts if most of its first cells name an image."""
    if columns.path is not None:
        return columns.path
    candidates = [
        each for each in sorted(columns.ids) if not features or _may_name_files(table, each)
    ]
    if columns.perhaps_path is not None:
        candidates.insert(0, columns.perhaps_path)
    if not candidates and len(features) == 1 and features[0] not in columns.types:
        candidates = features
    for column in candidates:
        cells = table.first_cells(column)[:_CELLS_TRIED]
        found = 0
        for cell in cells:
            with suppress(BadSample):
                finder.find(cell)
                found += 1
        if found > len(cells) / 2:
            return column
    return candidates[0] if candidates and not features else None


def _may_name_files(table: Table, column: int) -> bool:
    """Passenger 1 has nothing to do with a 1.png that happens to lie below the table's folder."""
    if table.simplified[column] in PLAIN_ID or _IMAGE_WORDS & set(words_of(table.names[column])):
        return True
    return not all(cell.isdecimal() for cell in table.first_cells(column))


def find_files(
    table: Table, column: int, finder: FileFinder, progress: Progress
) -> tuple[Table, FileStore]:
    """The table without the rows whose image is missing, and the images of the other rows."""
    cells = dict(enumerate(table.cells(column).to_pylist()))
    files, missing = {}, {}
    for row, cell in cells.items():
        if row % 2000 == 0:
            progress("Finding the images", row, len(cells))
        try:
            files[row] = finder.find(cell)
        except BadSample as error:
            missing[row] = str(error)
    for row in false_matches(cells, files):
        missing[row] = f"no such image in or below {finder.root}"
    problems = [
        problem(cells[row] or table.path, f"{reason} ({table.path.name}, line {table.lines[row]})")
        for row, reason in sorted(missing.items())
    ]
    rows = np.delete(table.rows, list(missing))
    store = FileStore(finder.root, [file for row, file in files.items() if row not in missing])
    return replace(table, rows=rows, problems=table.problems + problems), store
