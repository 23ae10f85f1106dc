"""Works out which of a table's columns hold files, ids, splits and groups, and which are left."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import GAPS, is_among, matches
from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.formats.word_columns import BOOLEAN_WORDS, parse_booleans
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources import column_names as named
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import ColumnType, DataOptions
from workbench_core.spec.protocol.base import ignore_progress

_FEWEST_PEOPLE = 5
"""A column called `patient` with fewer values than this holds a condition, and no ids."""


@dataclass(frozen=True)
class Columns:
    """The indices of the columns that serve each purpose, before a label is chosen among them."""

    ignored: list[int]
    types: dict[int, ColumnType]
    """The columns that `data.column_types` makes features."""
    path: int | None
    """A column that is known to hold image files."""
    perhaps_path: int | None
    """A column that has a name such as `image`, but whose cells do not end like an image's name."""
    other_images: list[int]
    ids: list[int]
    """Columns whose names say that they number or name the rows, the likeliest id first."""
    split: int | None
    group: int | None
    free: list[int]
    """The rest, among which are the features and usually the label."""
    unclaimed: list[int]
    """The columns that no option gives a role, and so may be guessed to be the label."""

    @property
    def has_paths(self) -> bool:
        return self.path is not None or self.perhaps_path is not None


def find_columns(table: Table, options: DataOptions) -> Columns:
    """What an option says of a column overrules every guess about it."""
    ignored = [table.requested("data.ignore_columns", name) for name in options.ignore_columns]
    types = {
        table.requested("data.column_types", name): kind
        for name, kind in options.column_types.items()
    }
    group = table.requested("data.group_by", options.group_by) if options.group_by else None
    chosen_id = _chosen(table, "data.id_column", options.id_column)
    chosen_path = _chosen(table, "data.path_column", options.path_column)
    claimed = {*ignored, *types, chosen_id}
    if not options.first_rules:
        claimed |= {group, chosen_path, *chosen_labels(table, options)}
    unclaimed = [column for column in range(len(table.names)) if column not in claimed]

    with_images = [each for each in unclaimed if any(map(is_image_name, table.first_cells(each)))]
    path = _column_of_images(table, with_images) if chosen_path is None else chosen_path
    perhaps_path = table.first_named(named.PATH, unclaimed) if path is None else None
    if options.first_rules and path is None:
        path, perhaps_path = perhaps_path, None
    split = split_column(table, unclaimed, options)
    ids = [] if chosen_id is None else [chosen_id]
    ids += named_ids(table, [column for column in unclaimed if column != group], options)
    taken = {path, perhaps_path, split, *ignored, *with_images, *ids}
    if group not in types:
        taken.add(group)
    free = [column for column in range(len(table.names)) if column not in taken]
    other_images = [column for column in with_images if column != path]
    return Columns(
        ignored, types, path, perhaps_path, other_images, ids, split, group, free, unclaimed
    )


def column_names(path: Path, options: DataOptions) -> list[str]:
    """The names by which options know a table's columns. It is empty if no table can be read."""
    if not (path.is_file() and is_table(path)):
        return []
    try:
        return Table.read(path, options, ignore_progress).names
    except (InputError, OSError):
        return []


def chosen_labels(table: Table, options: DataOptions) -> list[int]:
    """The columns that `data.label_column` or `data.label_columns` names."""
    if options.label_column == "auto":
        columns = (table.requested("data.label_columns", name) for name in options.label_columns)
        return list(dict.fromkeys(columns))
    if options.label_columns:
        raise InputError(
            "data.label_column and data.label_columns are both set. Keep one of them.",
            "data.label_columns",
        )
    return [table.requested("data.label_column", options.label_column)]


def flag_columns(table: Table, among: list[int]) -> list[int]:
    """The columns that hold nothing but 0 and 1, or true and false, apart from gaps."""
    allowed = (*BOOLEAN_WORDS, *GAPS)
    found = []
    for column in among:
        if {cell.lower() for cell in table.first_cells(column)} <= set(allowed):
            distinct = pc.unique(table.cells(column))
            if is_among(distinct, allowed).all() and is_among(distinct, BOOLEAN_WORDS).any():
                found.append(column)
    return found


def flags(table: Table, columns: list[int]) -> np.ndarray:
    """Rows x columns of 0 and 1 in float32. A gap, or any other text, is NaN."""
    return np.stack([parse_booleans(table.cells(column)) for column in columns], axis=1)


def _chosen(table: Table, key: str, name: str) -> int | None:
    return None if name == "auto" else table.requested(key, name)


def _column_of_images(table: Table, with_images: list[int]) -> int | None:
    if len(with_images) == 1:
        return with_images[0]
    column = table.first_named(named.PATH, with_images)
    if column is None and with_images:
        raise InputError(
            f"{table.path} has several columns of images. Set data.path_column to one of: "
            f"{', '.join(table.names[each] for each in with_images)}.",
            "data.path_column",
        )
    return column


def split_column(table: Table, among: list[int], options: DataOptions) -> int | None:
    """A column with a name such as `split`, or one of any name that holds only splits' names."""
    column = table.first_named(named.SPLIT, among)
    if column is not None or options.first_rules:
        return column
    for column in among:
        if split_named(table.cell(0, column)) is not None:
            splits = set(map(split_named, pc.unique(table.cells(column)).to_pylist()))
            if None not in splits and TRAIN in splits and len(splits) > 1:
                return column
    return None


def named_ids(table: Table, among: list[int], options: DataOptions) -> list[int]:
    """The columns that are named as ids. Row numbers and names come last."""
    if not table.has_header:
        return []
    plain = [column for column in among if table.simplified[column] in named.PLAIN_ID]
    if options.first_rules:
        return plain
    ids = [column for column in among if column in plain or _holds_ids(table, column)]

    def rank(column: int) -> tuple[bool, bool]:
        return table.simplified[column] == "name", named.names_row_numbers(table.names[column])

    return sorted(ids, key=rank)


def _holds_ids(table: Table, column: int) -> bool:
    """Whether a column's name suggests ids, and its cells do not speak against that."""
    name = table.names[column]
    if table.simplified[column] in named.OUTCOME:
        return False
    if not (named.names_ids(name) or named.names_row_numbers(name) or named.names_people(name)):
        return False
    distinct = pc.unique(table.cells(column))
    if table.simplified[column].startswith("unnamed"):
        return True
    if matches(distinct, r"-?\d*[.,]\d*[1-9]\d*").mean() > 0.5:  # Fractions are measured.
        return False
    if named.names_row_numbers(name):  # `Row` may be that of a seat, and `NO` a gas.
        return len(distinct) > 0.9 * len(table)
    return named.names_ids(name) or len(distinct) >= _FEWEST_PEOPLE
