"""Reads a table that lists images to predict on. It needs no labels."""

from pathlib import Path

from workbench_core.backend.data.formats.sheet import read_sheet
from workbench_core.backend.data.inputs.base import RowId
from workbench_core.backend.data.sources.columns import find_columns
from workbench_core.backend.data.sources.features.new_rows import row_ids
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_files import file_column, find_files, finder_for
from workbench_core.backend.data.sources.table_header import find_header
from workbench_core.backend.data.stores import FileStore
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem


def listed_images(
    path: Path,
    options: DataOptions,
    problems: list[SampleProblem],
    progress: Progress,
) -> tuple[FileStore, list[RowId | None]]:
    """The images that are found, and for each the id of its row, or else the cell that names it."""
    sheet = read_sheet(path, options, progress, is_new=True)
    table = Table.below(find_header(sheet, options), sheet, options)
    table.require_rows()
    columns = find_columns(table, _options_that_fit(table, options))
    finder = finder_for(table, options, progress)
    file = file_column(table, columns, [], finder)
    if file is None:
        file = file_column(table, columns, columns.free[:1], finder)
    if file is None:
        raise InputError(
            f"{path} has no column of images, which the model takes. Add one called 'path'."
        )
    table, store = find_files(table, file, finder, progress)
    problems += table.problems
    id_column = columns.ids[0] if columns.ids else file
    if table.simplified[id_column] == "path" or options.first_rules:
        return store, row_ids(table, None)
    return store, row_ids(table, id_column)


def _options_that_fit(table: Table, options: DataOptions) -> DataOptions:
    """The options name the training table's columns, which this one may not have."""
    chosen = {"path_column": options.path_column, "id_column": options.id_column}
    fitting = {
        key: name
        for key, name in chosen.items()
        if table.find(name) is not None or (name.isdecimal() and int(name) <= len(table.names))
    }
    return DataOptions(rules=options.rules).model_copy(update=fitting)
