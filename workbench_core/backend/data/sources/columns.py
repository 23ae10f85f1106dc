"""Works out a table's header, and what each of its columns is for."""

import re
from collections import Counter
from dataclasses import dataclass

from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.sheet import Sheet
from workbench_core.backend.data.images import is_image_name
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import DataOptions

# Column names that show what a column is for, as `_simplified` spells them, the likeliest first.
_LABEL = ("label", "class", "classname", "target", "labels")
_PERHAPS_LABEL = ("category", "species", "y")
_VALUE = ("target", "y", "label")
_PATH = ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img", "fname")
_ID = ("id", "imageid", "fileid", "name", "index", "unnamed0", "")
_SPLIT = ("split", "subset", "set", "partition")
_ROWS_EXAMINED = 50


@dataclass(frozen=True)
class Columns:
    """A table's column names, and the index of the column that serves each purpose."""

    names: list[str]
    first_row: int
    """The index of the first row of data, which is 0 if there is no header."""
    label: int
    guessed: bool
    """Whether `label` was chosen by its position or its values, and not by its name."""
    path: int | None
    """A column that is known to hold image files."""
    ids: list[int]
    """Columns that number or name the rows, and so may be file names without their ending."""
    split: int | None
    group: int | None
    features: list[int]


class _Table:
    """A sheet's column names and first rows, from which columns are looked up."""

    def __init__(self, sheet: Sheet, options: DataOptions) -> None:
        self.path = sheet.path
        self.names, self.first_row = _find_header(sheet, options)
        self.simplified = [_simplified(name) for name in self.names]
        rows = sheet.rows[self.first_row : self.first_row + _ROWS_EXAMINED]
        self._rows = [row for row in rows if len(row) <= len(self.names)]

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self._rows if column < len(row)]

    def requested(self, key: str, name: str) -> int:
        """The column that the option `key` names, or numbers from 1."""
        if name in self.names:
            return self.names.index(name)
        if _simplified(name) and _simplified(name) in self.simplified:
            return self.simplified.index(_simplified(name))
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.names)}", key)

    def first_named(self, words: tuple[str, ...], among: list[int]) -> int | None:
        """The column that has the earliest of `words` as its name."""
        for word in words:
            for column in among:
                if self.simplified[column] == word:
                    return column
        return None


def find_columns(sheet: Sheet, options: DataOptions, numeric: bool = False) -> Columns:
    """With `numeric`, the label is a value to predict, which by custom is the last column."""
    table = _Table(sheet, options)
    ignored = [table.requested("data.ignore_columns", name) for name in options.ignore_columns]
    group = table.requested("data.group_by", options.group_by) if options.group_by else None
    usable = [column for column in range(len(table.names)) if column not in ignored]
    with_images = [column for column in usable if any(map(is_image_name, table.cells(column)))]
    path = _path_column(table, options, usable, with_images)
    split = table.first_named(_SPLIT, usable)
    ids = []
    if table.first_row > 0:
        ids = [column for column in usable if table.simplified[column] in _ID and column != group]
    free = [column for column in usable if column not in (path, group, split, *with_images, *ids)]

    if options.label_column != "auto":
        label: int | None = table.requested("data.label_column", options.label_column)
    else:
        label = table.first_named(_VALUE if numeric else _LABEL, usable)
    if label is None and not numeric:
        # Among features, a name such as `y` marks the label only in the last column.
        label = table.first_named(_PERHAPS_LABEL, free if path is not None else free[-1:])
    guessed = False
    if label is None and numeric and free:
        label, guessed = free[-1], len(free) > 1
    elif label is None:
        label, guessed = _guess_label(table, free, has_paths=path is not None), True

    ids = [column for column in ids if column != label]
    features = [column for column in free if column != label]
    return Columns(table.names, table.first_row, label, guessed, path, ids, split, group, features)


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _path_column(
    table: _Table, options: DataOptions, usable: list[int], with_images: list[int]
) -> int | None:
    if options.path_column != "auto":
        return table.requested("data.path_column", options.path_column)
    if len(with_images) == 1:
        return with_images[0]
    column = table.first_named(_PATH, with_images or usable)
    if column is None and with_images:
        raise InputError(
            f"{table.path} has several columns of images. Set data.path_column to one of: "
            f"{', '.join(table.names[each] for each in with_images)}.",
            "data.path_column",
        )
    return column


def _guess_label(table: _Table, free: list[int], has_paths: bool) -> int:
    """Takes the only candidate, the only column of text, or a last column of whole numbers."""
    if len(free) == 1:
        return free[0]
    with_text = [column for column in free if not any(map(looks_numeric, table.cells(column)))]
    if len(with_text) == 1:
        return with_text[0]
    if free and not with_text and not has_paths:
        last = table.cells(free[-1])
        if last and all(re.fullmatch(r"-?\d+(\.0*)?", cell) for cell in last):
            return free[-1]
    raise InputError(
        f"Cannot tell which column of {table.path} holds the class. Set data.label_column to "
        f"one of: {', '.join(table.names[:20])}.",
        "data.label_column",
    )


def _find_header(sheet: Sheet, options: DataOptions) -> tuple[list[str], int]:
    """The column names, and the index of the first row of data."""
    index = _row_with_known_names(sheet, options)
    if index is None and _starts_with_header(sheet.rows):
        index = 0
    if index is None:
        return [f"column {number + 1}" for number in range(sheet.width)], 0
    header = sheet.rows[index]
    if len(header) < sheet.width:
        raise InputError(
            f"{sheet.path} has {len(header)} column names but rows of {sheet.width} cells. Name "
            "every column; with decimal commas, separate the columns by semicolons."
        )
    return header, index + 1


def _row_with_known_names(sheet: Sheet, options: DataOptions) -> int | None:
    """Looks for a name such as `label` in the first rows, until the data seems to begin."""
    known = {*_LABEL, *_PERHAPS_LABEL, *_PATH, _simplified(options.label_column)} - {"auto", ""}
    known = {name for name in known if not name.isdecimal()}
    for index, row in enumerate(sheet.rows[:10]):
        if any(map(is_image_name, row)):
            break
        if known & set(map(_simplified, row)) and len(row) >= sheet.width - 1:
            return index
        if sum(map(looks_numeric, row)) > len(row) / 2:
            break
    return None


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Whether the first row, though it has no known name, is unlike the rows of data."""
    first = rows[0]
    if len(first) > 2 and first[:-1] == [str(number) for number in range(len(first) - 1)]:
        return True  # pandas numbers the columns that have no names.
    if any(map(is_image_name, first)):
        return False
    if _last_cell_stands_out(rows):
        return True
    repeated_below = any(
        cell == other
        for row in rows[1:_ROWS_EXAMINED]
        for cell, other in zip(first, row, strict=False)
    )
    return not repeated_below and not any(map(looks_numeric, first))


def _last_cell_stands_out(rows: list[list[str]]) -> bool:
    """Whether the first row ends in a word that, unlike the labels below it, occurs only once.

    This finds a header whose other names are numbers, such as wavelengths or years.
    """
    counts = Counter(row[-1] for row in rows)
    name = rows[0][-1]
    if counts.pop(name) > 1 or looks_numeric(name) or not counts:
        return False
    return all(map(looks_numeric, counts)) or all(count > 2 for count in counts.values())
