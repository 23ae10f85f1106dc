"""Chooses the columns that hold a multi-label table's labels."""

import re
from itertools import groupby
from typing import NamedTuple

import pyarrow.compute as pc

from workbench_core.backend.data.formats.numbers import looks_numeric
from workbench_core.backend.data.formats.tag_lists import looks_like_tags
from workbench_core.backend.data.sources.column_names import LABEL, words_of
from workbench_core.backend.data.sources.columns import chosen_labels
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.tags.flags import holds_flags
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names

_ROWS_EXAMINED = 2000
_LABEL_WORDS = {"label", "labels", "tag", "tags", "classes", "target", "targets"}
_PERHAPS_LABEL_WORDS = {"genre", "genres", "categories", "findings", "attribute", "attributes"}
_ONE_OF_THE_LABELS = re.compile(
    r"(label|tag|target|class|y)s?[\W_]*\d+\]?|(label|tag|target)[\W_]+[^\W_].*", re.IGNORECASE
)
"""Names such as `Class3` and `label_sea`. `class_first` is more often a one-hot feature."""


class Labels(NamedTuple):
    """The columns that hold the labels."""

    columns: list[int]
    are_flags: bool
    """Whether each column is one label. Otherwise their cells list tags."""
    guessed: bool = False
    """Whether another choice is plausible, so that the user should confirm this one."""


def find_labels(table: Table, free: list[int], options: DataOptions, has_images: bool) -> Labels:
    """`free` are the columns that have no other role."""
    if chosen := chosen_labels(table, options):
        return Labels(chosen, _are_flags(table, chosen))
    flags = [column for column in free if holds_flags(table, column)]
    others = sorted(set(free) - set(flags))
    listed = [column for column in others if _lists_tags(table, column)]
    if named := _with_a_word(table, listed, _LABEL_WORDS):
        return Labels(named[:1], are_flags=False, guessed=len(named) > 1)
    numbered = [column for column in free if _ONE_OF_THE_LABELS.fullmatch(table.names[column])]
    if len(numbered) > 1:
        rivals = has_images and set(flags) - set(numbered)
        return Labels(numbered, _are_flags(table, numbered), guessed=bool(rivals))
    if named := _with_a_word(table, listed, _PERHAPS_LABEL_WORDS):
        return Labels(named[:1], are_flags=False, guessed=len(free) > 1)
    if has_images and len(free) == 1:
        return Labels(free, are_flags=bool(flags))
    if has_images and len(flags) > 1:
        return Labels(flags, are_flags=True, guessed=bool(others))
    if others and len(run := _likeliest_run(free, flags)) > 1:
        return Labels(run, are_flags=True, guessed=True)
    if (column := table.first_named(("tags", *LABEL), others)) is not None:
        return Labels([column], are_flags=False, guessed=bool(listed))
    if len(listed) == 1:
        return Labels(listed, are_flags=False, guessed=True)
    raise InputError(
        f"Cannot tell which columns of {table.path} hold the labels. Set data.label_column to a "
        "column of tags, or data.label_columns to the columns of 0 and 1 that are labels. It has: "
        f"{list_names(table.names, 20)}.",
        "data.label_columns" if flags else "data.label_column",
    )


def _are_flags(table: Table, columns: list[int]) -> bool:
    """Several columns of numbers are flags even with a stray value, which is then refused."""
    are_flags = [holds_flags(table, column) for column in columns]
    if len(columns) == 1 or any(are_flags):
        return any(are_flags)
    cells = (cell for column in columns for cell in table.first_cells(column) if cell)
    return all(map(looks_numeric, cells))


def _lists_tags(table: Table, column: int) -> bool:
    return looks_like_tags(pc.unique(table.cells(column, _ROWS_EXAMINED)).to_pylist())


def _with_a_word(table: Table, columns: list[int], words: set[str]) -> list[int]:
    return [column for column in columns if words.intersection(words_of(table.names[column]))]


def _likeliest_run(free: list[int], flags: list[int]) -> list[int]:
    """The last run of two or more flags side by side, since labels by custom follow features."""
    runs = [list(run) for are_flags, run in groupby(free, set(flags).__contains__) if are_flags]
    return next((run for run in reversed(runs) if len(run) > 1), [])
