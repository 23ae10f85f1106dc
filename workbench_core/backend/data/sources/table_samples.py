"""Reads all that a table holds apart from its labels: images or features, splits and groups."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem
from workbench_core.backend.data.sources.column_names import mentions_people, names_row_numbers
from workbench_core.backend.data.sources.columns import Columns, find_columns
from workbench_core.backend.data.sources.features import first_rules
from workbench_core.backend.data.sources.features.fitting import encode_tables
from workbench_core.backend.data.sources.features.ids import repeated_id_warning
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.data.sources.features.text_columns import TextStore
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_files import file_column, find_files, finder_for
from workbench_core.backend.data.splits import TEST, TRAIN, split_named
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import TABLE_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import ColumnReading, Ignored, Role
from workbench_core.spec.protocol.samples import Cell


@dataclass(frozen=True)
class TableSamples:
    """The samples of a table, to which a reader adds its targets."""

    rows: np.ndarray
    """Which rows of the table that was given are samples."""
    table: Table
    """The table of those rows alone."""
    store: Store
    inputs: Inputs
    columns: Columns
    labels: list[int]
    file: int | None
    options: DataOptions
    ignored: list[Ignored]

    def listing(self, targets: Targets) -> Listing:
        table, sheet, group = self.table, self.table.sheet, self.columns.group
        listing = Listing(
            self.store,
            self.inputs,
            targets,
            splits_in(table, self.columns.split),
            None if group is None else table.cells(group).to_pylist(),
            list(table.problems),
            [*sheet.warnings, *self._id_warnings()],
            options_used=(*TABLE_OPTIONS, *sheet.options_used),
            layouts=[sheet.layout if self.file is None else f"{sheet.layout}, which lists images"],
            columns=self._roles(),
            notes=list(sheet.notes),
            ignored=[*sheet.ignored, *table.totals, *self.ignored],
        )
        if not table.has_header:
            listing.notes.append("The table has no header, so its columns are known by number.")
        if self.file is None:
            listing.cells_of = self._cells_of
        if isinstance(self.store, TextStore):
            listing.encoded = partial(encode_tables, self.options)
        return listing

    def _cells_of(self, index: int) -> list[Cell]:
        return [
            Cell(name=name, text=self.table.cell(index, column))
            for column, name in enumerate(self.table.names)
            if column not in self.labels
        ]

    def _id_warnings(self) -> list[str]:
        """One suggestion to group by is enough. Row numbers repeat where exports were joined."""
        table, ids = self.table, self.columns.ids
        if self.options.first_rules or self.columns.split is not None:
            return []
        if self.options.id_column != "auto":
            ids = ids[1:]
        for column in sorted(ids, key=lambda each: not mentions_people(table.names[each])):
            name = table.names[column]
            if column == self.file or table.simplified[column] == "name" or names_row_numbers(name):
                continue
            if warnings := list(repeated_id_warning(name, table.cells(column), self.options)):
                return warnings
        return []

    def _roles(self) -> list[ColumnReading]:
        """A feature's reading is completed, or changed, once its cells have been looked at."""
        columns = self.columns
        roles: dict[int | None, tuple[Role, str]] = {}
        for column in columns.free:
            roles[column] = ("feature", "")
            if self.file is not None:
                roles[column] = ("ignored", "the model takes the images alone")
        roles |= dict.fromkeys(columns.other_images, ("ignored", "it lists other images"))
        for column in columns.ids:
            is_empty = not pc.any(pc.not_equal(self.table.cells(column), "")).as_py()
            roles[column] = (
                ("ignored", "it is empty") if is_empty else ("id", "kept out for its name")
            )
        roles[columns.perhaps_path] = ("id", "kept out; it names no images that can be found")
        roles |= dict.fromkeys(columns.ignored, ("ignored", "listed in data.ignore_columns"))
        if columns.group not in columns.types:
            roles[columns.group] = ("group", "")
        roles[columns.split] = ("split", "")
        roles[self.file] = ("file", "")
        roles |= dict.fromkeys(self.labels, ("label", ""))
        return [
            ColumnReading(name=name, role=roles[column][0], note=roles[column][1])
            for column, name in enumerate(self.table.names)
        ]


def read_samples(
    table: Table,
    label_columns: list[int],
    options: DataOptions,
    progress: Progress,
    unlabelled: np.ndarray | None = None,
) -> TableSamples:
    """Finds each row's image or its features. The rows that `unlabelled` marks are left out."""
    columns = find_columns(table, options)
    columns = replace(columns, ids=[each for each in columns.ids if each not in label_columns])
    features = [column for column in columns.free if column not in label_columns]
    kept = table
    ignored: list[Ignored] = []
    if unlabelled is not None:
        kept, ignored = _without_unlabelled(table, unlabelled, columns.split)
    kept.require_rows()
    finder = finder_for(table, options, progress)
    file = file_column(kept, columns, features, finder)
    store: Store
    inputs: Inputs
    if file is not None:
        kept, store = find_files(kept, file, finder, progress)
        inputs = Images()
        if not len(kept) and features:
            raise InputError(
                f"{table.path} has no usable rows.{first_problem(kept.problems)} Put the images "
                f"there, or to learn from the other columns list '{table.names[file]}' in "
                "data.ignore_columns."
            )
    elif not features:
        raise InputError(
            f"{table.path} has neither a column of image files nor any features. Add one or other."
        )
    elif options.first_rules:
        kept, store = first_rules.read_features(kept, features, progress)
        inputs = FeatureRows(columns=[table.names[column] for column in features])
    else:
        store = TextStore(kept, features, columns.types, label_columns, progress)
        id_column = table.names[columns.ids[0]] if columns.ids else None
        inputs = TableRows(columns=[table.names[each] for each in features], id_column=id_column)
    kept.require_rows()
    rows = np.searchsorted(table.rows, kept.rows)
    return TableSamples(rows, kept, store, inputs, columns, label_columns, file, options, ignored)


def _without_unlabelled(
    table: Table, unlabelled: np.ndarray, split: int | None
) -> tuple[Table, list[Ignored]]:
    """A row without a label is a fault, except in a test split, whose labels are often secret."""
    ignored = []
    if split is not None and unlabelled.any():
        secret = unlabelled & (_split_codes(table, split) == TEST)
        if secret.any():
            ignored.append(Ignored(what=f"{secret.sum():,} test rows", reason="they have no label"))
            table, unlabelled = replace(table, rows=table.rows[~secret]), unlabelled[~secret]
    return table.without(dict.fromkeys(np.flatnonzero(unlabelled).tolist(), "no label")), ignored


def _split_codes(table: Table, column: int) -> np.ndarray:
    """Each row's split, or -1 where the cell names none."""
    encoded = pc.dictionary_encode(table.cells(column))
    splits = map(split_named, encoded.dictionary.to_pylist())
    codes = np.array([-1 if split is None else split for split in splits], np.int8)
    return codes[encoded.indices.to_numpy()]


def splits_in(table: Table, column: int | None) -> np.ndarray:
    if column is None:
        return np.full(len(table), TRAIN, np.int8)
    splits = _split_codes(table, column)
    if len(unknown := np.flatnonzero(splits < 0)):
        raise InputError(
            f"{table.where(unknown[0])}: '{table.cell(unknown[0], column)}' is not train, val or "
            f"test. Correct it, or list '{table.names[column]}' in data.ignore_columns, or in "
            "data.column_types if it is a feature."
        )
    return splits
