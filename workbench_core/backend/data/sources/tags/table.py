"""Reads a table of image files, or of features, with any number of tags for each row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.word_columns import lookalikes
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.columns import chosen_labels, find_columns
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_files import file_column, finder_for
from workbench_core.backend.data.sources.table_samples import TableSamples, read_samples
from workbench_core.backend.data.sources.tags.columns import Labels, find_labels
from workbench_core.backend.data.sources.tags.flags import Flags, holds_flags
from workbench_core.backend.data.sources.tags.lists import TagLists
from workbench_core.backend.data.splits import TEST, split_named
from workbench_core.backend.data.targets.tags import TagSets
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import TAG_OPTIONS, DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import ColumnReading

_MOST_LOOKALIKES = 10


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    table = Table.read(path, options, progress)
    columns = find_columns(table, options)
    free = [column for column in columns.free if column not in columns.types]
    finder = finder_for(table, options, progress)
    has_images = file_column(table, columns, free, finder) is not None
    # A label may be called `name` or `index`. Ids would not be just 0 and 1.
    not_ids = [
        column
        for column in columns.ids
        if column in columns.unclaimed and holds_flags(table, column)
    ]
    labels = find_labels(table, sorted(free + not_ids), options, has_images)
    cells: Flags | TagLists
    if labels.are_flags:
        cells = Flags(table, labels.columns)
    else:
        _refuse_spilled_tags(table, labels)
        cells = TagLists(table, labels.columns, options.tag_separator)
    targets = cells.targets
    if not targets.tags.any():
        raise InputError(
            f"No row of {path} has a tag in {_names(table, labels)}. Set data.label_column to the "
            "column of tags, or data.label_columns to the columns of 0 and 1.",
            "data.label_column",
        )
    unlabelled = _secret_test_rows(table, columns.split, targets)
    if isinstance(cells, Flags):
        unlabelled |= cells.is_blank
    features = [] if has_images else sorted(set(free) - set(labels.columns))
    copies = _copies_of_the_labels(table, features, targets)
    samples = read_samples(table, labels.columns + copies, options, progress, unlabelled)
    listing = _listing(samples, targets.classes, targets.tags[samples.rows], progress)

    for column in copies:
        note = "it gives the labels away"
        listing.columns[column] = ColumnReading(name=table.names[column], role="ignored", note=note)
    listing.warnings += _label_warnings(table, labels, targets)
    if isinstance(cells, TagLists):
        listing.options_used += TAG_OPTIONS
        listing.notes.append(cells.note())
        listing.warnings += cells.doubts()
    elif chosen_labels(table, options):
        listing.notes += cells.assumptions()
    else:
        fix = "Correct them, or set data.label_columns to confirm that."
        listing.warnings += [f"{assumption} {fix}" for assumption in cells.assumptions()]
    return listing


def _names(table: Table, labels: Labels) -> str:
    return list_names(f"'{table.names[column]}'" for column in labels.columns)


def _refuse_spilled_tags(table: Table, labels: Labels) -> None:
    """Rows that are too long are left out, and here those would be the rows with several tags."""
    sheet = table.sheet
    too_long = np.flatnonzero(sheet.lengths > len(table.names))
    if len(too_long) > 1 + len(table) / 100:
        where = sheet.where(int(sheet.line_numbers[too_long[0]]))
        raise InputError(
            f"{where} has more cells than the table has columns, as {len(too_long):,} rows do. Put "
            f"the cells of {_names(table, labels)} in quotes, or separate their tags by '|'."
        )


def _secret_test_rows(table: Table, split: int | None, targets: TagSets) -> np.ndarray:
    """The rows of the test split if none of them has a tag, since their tags are then unknown."""
    in_test = np.zeros(len(table), bool)
    if split is not None:
        encoded = table.cells(split).dictionary_encode()
        names_test = np.array(
            [split_named(each) == TEST for each in encoded.dictionary.to_pylist()]
        )
        in_test = names_test[encoded.indices.to_numpy()]
    return in_test & ~targets.tags[in_test].any()


def _copies_of_the_labels(table: Table, among: list[int], targets: TagSets) -> list[int]:
    """The columns that count a row's tags, or that repeat them as a list or as 0 and 1."""
    label_named = {name: label for label, name in enumerate(targets.classes)}
    copies = []
    for column in among:
        label = label_named.get(table.names[column])
        if label is not None and holds_flags(table, column):
            is_copy = np.array_equal(
                Flags(table, [column]).targets.tags[:, 0], targets.tags[:, label]
            )
        else:
            is_copy = _sums_up(table.first_cells(column), targets)
        if is_copy:
            copies.append(column)
    return copies


def _sums_up(cells: list[str], targets: TagSets) -> bool:
    """Whether a column's first `cells` count or name their rows' tags."""
    rows = [targets.classes_in(row) for row in range(len(cells))]
    counts = [str(len(labels)) for labels in rows]
    if len(set(counts)) > 1 and [cell.removesuffix(".0") for cell in cells] == counts:
        return True
    return any(rows) and all(
        re.search(rf"(?<![\w.]){re.escape(targets.classes[label])}(?![\w.])", cell)
        for cell, labels in zip(cells, rows, strict=True)
        for label in labels
    )


def _listing(
    samples: TableSamples, classes: list[str], tags: np.ndarray, progress: Progress
) -> Listing:
    """The rows of one sample are merged, since some tables have a row for each tag."""
    table = samples.table
    first_row_of: dict[tuple[str, ...], int] = {}
    first_rows = [first_row_of.setdefault(key, row) for row, key in enumerate(_keys(samples))]
    if len(first_row_of) == len(first_rows):
        return samples.listing(TagSets(classes, tags))
    kept, sample_of = np.unique(first_rows, return_inverse=True)
    merged = np.zeros((len(kept), len(classes)), bool)
    rows, labels = np.nonzero(tags)
    merged[sample_of[rows], labels] = True
    fewer = replace(table, rows=table.rows[kept])
    distinct = read_samples(fewer, samples.labels, samples.options, progress)
    distinct = replace(distinct, ignored=samples.ignored)
    listing = distinct.listing(TagSets(classes, merged[distinct.rows]))
    noun = "samples" if samples.file is None else "images"
    listing.notes.append(
        f"{len(table):,} rows name {len(kept):,} {noun}. Each has the tags of all its rows."
    )
    return listing


def _keys(samples: TableSamples) -> Iterable[tuple[str, ...]]:
    """What each row's sample is known by: its image, or its id and its features, and its split.

    It is empty for features without an id that repeats, where each row is a sample.
    """
    table, columns = samples.table, samples.columns
    parts = [] if columns.split is None else [table.cells(columns.split).to_pylist()]
    if samples.file is not None:
        return zip(map(samples.store.name, range(len(table))), *parts, strict=True)
    if not columns.ids or len(table.cells(columns.ids[0]).unique()) == len(table):
        return ()
    features = [column for column in columns.free if column not in samples.labels]
    parts += [table.cells(column).to_pylist() for column in (columns.ids[0], *features)]
    return zip(*parts, strict=True)


def _label_warnings(table: Table, labels: Labels, targets: TagSets) -> Iterator[str]:
    if labels.guessed and labels.are_flags:
        yield (
            f"The {len(labels.columns):,} columns {_names(table, labels)} hold 0 and 1, and are "
            "taken as the labels. Set data.label_columns to confirm or change that."
        )
    elif labels.guessed:
        yield (
            f"The tags are taken from {_names(table, labels)}. Set data.label_column, or "
            "data.label_columns, to confirm or change that."
        )
    if not labels.are_flags:
        for first, second in lookalikes(targets.classes)[:_MOST_LOOKALIKES]:
            yield f"'{first}' and '{second}' are separate tags. If they are one, spell them alike."
