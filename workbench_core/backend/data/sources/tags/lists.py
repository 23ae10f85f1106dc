"""Reads labels from a table's columns that list tags."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import WORD_GAPS, is_among
from workbench_core.backend.data.formats.tag_lists import (
    MARKS,
    SPACE,
    find_separator,
    is_bracketed,
    looks_like_tags,
    split_bracketed,
    split_tags,
)
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.targets.tags import TagSets

_BETWEEN_COLUMNS = "\x1f"
_ZEROS = ("0", "false", "False")
_ONES = ("1", "true", "True")
_SEPARATOR_WORDS = {"space": SPACE, "none": "", "comma": ",", "semicolon": ";", "bar": "|"}
_SEPARATOR_TITLES = {SPACE: "spaces", ",": "commas", ";": "semicolons", "|": "bars", "\n": "lines"}


class TagLists:
    """The tags in some columns. Most tables have one; some have `tag1`, `tag2` and so on."""

    def __init__(self, table: Table, columns: list[int], wanted: str) -> None:
        """`wanted` is the value of `data.tag_separator`."""
        cells = (_without_gaps(table.cells(column)) for column in columns)
        encoded = pc.dictionary_encode(pc.binary_join_element_wise(*cells, _BETWEEN_COLUMNS))
        parts = [row.split(_BETWEEN_COLUMNS) for row in encoded.dictionary.to_pylist()]
        self._name = table.names[columns[0]]
        self._is_guess = wanted == "auto"
        self._values = sorted({value for part in parts for value in part} - {""})
        self._separator = self._choose_separator(wanted, in_one_column=len(columns) == 1)
        lists = [[tag for value in part for tag in self._split(value)] for part in parts]
        self._width = _width_of_vectors(lists)
        list_of = encoded.indices.to_numpy()
        if self._width:
            matrix = np.isin([tags or ["0"] * self._width for tags in lists], _ONES)
            self.targets = TagSets([str(label) for label in range(self._width)], matrix[list_of])
        else:
            self.targets = TagSets.from_lists(lists, list_of)

    def _choose_separator(self, wanted: str, in_one_column: bool) -> str | None:
        """It is None for lists in brackets, and empty if each cell is one tag."""
        if wanted != "auto":
            return _SEPARATOR_WORDS.get(wanted, wanted)
        if sum(map(is_bracketed, self._values)) > len(self._values) / 4:
            return None
        separator = find_separator(self._values)
        if separator != SPACE:
            return separator
        # Words that never come back in other company belong together, as in "No Finding".
        uses = Counter(word for value in self._values for word in set(value.split()))
        return SPACE if in_one_column and max(uses.values()) > 1 else ""

    def _split(self, value: str) -> list[str]:
        if self._separator is None:
            tags = split_bracketed(value)
        elif self._separator and is_bracketed(value):
            inside = split_bracketed(value)
            tags = [tag for item in inside for tag in split_tags(item, self._separator)]
        else:
            tags = split_tags(value, self._separator)
        # A spreadsheet writes 1 as 1.0 in a column that has a blank.
        return [re.sub(r"^(-?\d+)\.0*$", r"\1", tag) for tag in tags]

    def note(self) -> str:
        if self._width:
            return f"'{self._name}' holds a 0 or a 1 for each of {self._width:,} labels."
        if self._separator is None:
            return f"'{self._name}' lists the tags in brackets."
        if not self._separator:
            return "Each cell of the labels is one tag."
        title = _SEPARATOR_TITLES.get(self._separator, f"'{self._separator}'")
        return f"The tags in '{self._name}' are separated by {title}."

    def doubts(self) -> Iterator[str]:
        """What speaks against the separator, if that was guessed."""
        if not self._is_guess or self._width or self._separator is None:
            return
        fix = "Set data.tag_separator to confirm or change that."
        spaced = next((value for value in self._values if SPACE in value), "")
        joined = [tag for tag in self.targets.classes if any(mark in tag for mark in MARKS)]
        if joined:
            yield f"'{joined[0][:60]}' is taken as one tag. Correct it if it is several. {fix}"
        elif self._separator == SPACE and not looks_like_tags(self._values):
            yield f"'{spaced[:60]}' is taken as several tags, separated by spaces. {fix}"
        elif not self._separator and spaced and self.targets.tags.sum(axis=1).max() == 1:
            yield f"'{spaced[:60]}' is taken as one tag. {fix}"


def _without_gaps(cells: pa.Array) -> pa.Array:
    """Empties the cells that say `NA` or the like."""
    return pc.if_else(is_among(cells, WORD_GAPS), "", cells)


def _width_of_vectors(lists: list[list[str]]) -> int:
    """The length of the lists if they are all like `[0, 1, 0]`, and otherwise 0."""
    lengths = {len(tags) for tags in lists if tags}
    items = {tag for tags in lists for tag in tags}
    if len(lengths) != 1 or lengths == {1} or not items <= {*_ZEROS, *_ONES}:
        return 0
    return lengths.pop()
