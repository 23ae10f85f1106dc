"""Reads the file that names a dataset's classes, in the forms that labelling tools write."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.codes import codes_of, parse_code

_FILE_NAME = re.compile(
    r"(_?classes|class_?(dict|names|map|colou?rs)\w*|label_?(map|colou?rs|names|class_dict)\w*"
    r"|labels|codes|colou?r_?map|palette|objectinfo150)\.(txt|csv|tsv)",
    re.IGNORECASE,
)
_MOST_BYTES = 2**20
_NAME_HEADINGS = {"name", "names", "class", "classes", "classname", "classnames", "label"}
_VALUE_HEADINGS = {"pixelvalue", "value", "id", "idx", "index", "classid", "labelid"}
_NUMBER = re.compile(r"[0-9]{1,5}")
_HEX = re.compile(r"#[0-9a-fA-F]{6}")
_VOID_NAMES = {"void", "ignore", "ignored"}


class Row(NamedTuple):
    name: str
    value: int | None = None
    colour: int | None = None
    """Its code."""


@dataclass(frozen=True)
class ClassTable:
    """A list of classes, each perhaps with its value or its colour."""

    path: Path
    rows: list[Row]

    @property
    def colours(self) -> dict[int, str]:
        return {row.colour: row.name for row in self.rows if row.colour is not None}

    @property
    def values(self) -> dict[int, str]:
        """Rows that state no value are numbered from 0."""
        return {
            line if row.value is None else row.value: row.name for line, row in enumerate(self.rows)
        }

    @property
    def is_plain(self) -> bool:
        """Whether it holds nothing but names."""
        return all(row.value is None and row.colour is None for row in self.rows)


def is_void_name(name: str) -> bool:
    return name.strip("_ ").casefold() in _VOID_NAMES


def find_table(root: Path, mask_folders: Iterable[str]) -> ClassTable | None:
    """The outermost table among the masks or above them. One with colours or values comes first."""
    folders = {above for folder in mask_folders for above in names.with_parents(folder)}
    for folder in sorted({"", *folders}, key=lambda each: (each.count("/"), each)):
        files = filter(_FILE_NAME.fullmatch, contents_of(root / folder).files)
        tables = [table for file in files if (table := _read(root / folder / file))]
        if tables:
            return min(tables, key=lambda table: (table.path.name != "classes.txt", table.is_plain))
    return None


def _read(path: Path) -> ClassTable | None:
    """None if the file is no list of classes, as a labels.csv with a row for each image is not."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    lines = [line for line in lines if line and not line.startswith("# ")]
    if not lines or any(map(is_image_name, re.split(r"[\s,;]", lines[-1]))):
        return None
    rows = _rows_under_headings(lines) or _rows_by_their_cells(lines)
    if rows[0].name == "__ignore__" and rows[0].value is None:  # labelme numbers it -1.
        rows = rows[1:]
    return ClassTable(path, rows) if rows else None


def _rows_under_headings(lines: list[str]) -> list[Row]:
    delimiter = max(",\t;", key=lines[0].count)
    try:
        headings, *table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return []
    headings = [re.sub(r"[\W_]", "", heading).casefold() for heading in headings]
    name = _column(headings, _NAME_HEADINGS - {"label", "class"}) or _column(
        headings, _NAME_HEADINGS
    )
    value = _column(headings, _VALUE_HEADINGS)
    channels = [_column(headings, {word, word[0]}) for word in ("red", "green", "blue")]
    if not name or len(headings) < 2:
        return []
    rows = []
    for cells in table:
        cell_of = dict(zip(headings, map(str.strip, cells), strict=False))
        number = cell_of.get(value, "") if value else ""
        colour = _colour([cell_of.get(each, "") for each in channels] if all(channels) else cells)
        row_value = int(number) if _NUMBER.fullmatch(number) else None
        rows.append(Row(cell_of.get(name, ""), row_value, colour))
    return rows


def _column(headings: list[str], wanted: set[str]) -> str:
    return next((heading for heading in headings if heading in wanted), "")


def _rows_by_their_cells(lines: list[str]) -> list[Row]:
    """Lines such as `road:128,64,128::`, `128 64 128 road` or `7 road`, or else plain names."""
    rows = [_row(line) for line in lines]
    if all(row.name and row.colour is not None for row in rows):
        return rows
    if all(row.name and row.value is not None for row in rows):
        return rows
    return [Row(line) for line in lines]


def _row(line: str) -> Row:
    words = re.findall(r"[^\s,;:=()\[\]\"]+", line)
    colour = _colour(words)
    numbers = [word for word in words if _NUMBER.fullmatch(word)]
    name = " ".join(w for w in words if not _NUMBER.fullmatch(w) and not _HEX.fullmatch(w))
    # A number that only a space parts from the name before it is part of it, as in `Zone 3`.
    has_value = re.match(r"[0-9]+[\s,;:=]", line) or re.search(r"[\t,;:=]\s*[0-9]+$", line)
    if has_value and len(numbers) in (1, 4):
        return Row(name, int(numbers[0]), colour)
    return Row(name, None, colour)


def _colour(cells: Sequence[str]) -> int | None:
    """The code of a colour in hexadecimal, or of the last three numbers."""
    if found := _HEX.search(" ".join(cells)):
        return parse_code(found[0])
    words = re.split(r"[\s,;()\[\]]+", " ".join(cells))
    numbers = [int(word) for word in words if _NUMBER.fullmatch(word)]
    if len(numbers) in (3, 4) and max(numbers[-3:]) <= 255:
        return int(codes_of(np.array(numbers[-3:])))
    return None
