"""Takes each row's class from a table, and says if the labels suit another task better."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats import numbers
from workbench_core.backend.data.formats.number_columns import is_among, matches
from workbench_core.backend.data.formats.tag_lists import looks_like_tags
from workbench_core.backend.data.formats.word_columns import lookalikes, whole_numbers_plain
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.columns import find_columns, flag_columns, flags
from workbench_core.backend.data.sources.label_guess import FEW_CLASSES, Label, class_label
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_samples import read_samples
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress

NO_LABEL = ("", "nan", "n/a", "#n/a", "null")
_MOST_LOOKALIKES = 10


def read_classes(path: Path, options: DataOptions, progress: Progress) -> Listing:
    table = Table.read(path, options, progress)
    label = class_label(table, find_columns(table, options), options)
    if len(label.columns) > 1:
        table = _without_several_ones(table, label.columns)
        names = _one_hot_names(table, label.columns)
        unlabelled = is_among(names, ("",))
    else:
        names = table.cells(label.columns[0])
        unlabelled = has_no_label(names, options)
    samples = read_samples(table, label.columns, options, progress, unlabelled)
    encoded = pc.dictionary_encode(names.take(samples.rows))
    distinct = ClassLabels.from_names(whole_numbers_plain(encoded.dictionary).to_pylist())
    targets = ClassLabels(distinct.classes, distinct.labels[encoded.indices.to_numpy()])

    listing = samples.listing(targets)
    if looks_like_tags(targets.classes):
        listing.options_used += ("tag_separator",)
    hint = _other_task(table, label, targets, options)
    if hint is None:
        listing.warnings += class_name_warnings(targets.classes, options)
    else:
        listing.looks_like, warning = hint
        listing.warnings.append(warning)
    listing.warnings += _guess_warnings(table, label, targets, options)
    return listing


def has_no_label(cells: pa.Array, options: DataOptions) -> np.ndarray:
    unlabelled = is_among(cells, NO_LABEL)
    if options.first_rules:
        return unlabelled
    marked = is_among(cells, ("?", "<na>", "\\n")) | matches(cells, "NA")
    others = pc.unique(cells.filter(~(marked | unlabelled)))
    # Among codes such as EU and SA, NA may be North America. Among signs, ? may be one.
    if not len(others) or matches(others, r"[A-Z]{2}|\pP").mean() > 0.5:
        return unlabelled
    return unlabelled | marked


def _without_several_ones(table: Table, columns: list[int]) -> Table:
    """Leaves out the odd row that is in several classes. Many of them mean another task."""
    if others := sorted(set(columns) - set(flag_columns(table, columns))):
        raise InputError(
            f"The column '{table.names[others[0]]}' of {table.path} holds more than 0 and 1. Take "
            "it out of data.label_columns, or name one column of classes in data.label_column.",
            "data.label_columns",
        )
    several = np.flatnonzero(np.nansum(flags(table, columns), axis=1) > 1)
    if len(several) > len(table) / 100:
        raise InputError(
            f"{table.where(several[0])} has a 1 in several of data.label_columns, as "
            f"{len(several):,} rows do, so this looks multi-label. Set task to multilabel.",
            "task",
        )
    return table.without(dict.fromkeys(several.tolist(), "a 1 for several classes"))


def _one_hot_names(table: Table, columns: list[int]) -> pa.Array:
    """The name of the column in which each row has its 1, or "" if it has none."""
    ones = flags(table, columns) == 1
    names = pa.array([*(table.names[column] for column in columns), ""])
    return names.take(np.where(ones.any(axis=1), ones.argmax(axis=1), len(columns)))


def _other_task(
    table: Table, label: Label, targets: ClassLabels, options: DataOptions
) -> tuple[str, str] | None:
    """The task that the labels suit better, with a warning that says so."""
    name = table.names[label.columns[0]]
    if label.overlapping:
        names = list_names(f"'{table.names[column]}'" for column in label.overlapping)
        return "multilabel", (
            f"The columns {names} hold 0 and 1 and are not one-hot, so this looks multi-label. To "
            "predict them all, set task to multilabel; for one, set data.label_column."
        )
    if len(label.columns) > 1:
        return None
    if _are_measurements(targets, is_chosen=options.label_column != "auto"):
        return "regression", (
            f"'{name}' holds {len(targets.classes):,} different numbers, and each is taken as a "
            "class. To predict the number, set task to regression."
        )
    if options.tag_separator != "none" and looks_like_tags(targets.classes):
        example = max(targets.classes[:100], key=len)
        return "multilabel", (
            f"'{name}' looks multi-label: '{example[:60]}' is taken as one class. Set task to "
            "multilabel, or set data.tag_separator to none if each cell is one class."
        )
    return None


def _are_measurements(targets: ClassLabels, is_chosen: bool) -> bool:
    """Whether the classes are numbers with fractions, or whole numbers that hardly recur."""
    count, rows = len(targets.classes), len(targets.labels)
    sample = targets.classes[:: max(count // 200, 1)]
    numeric = [name for name in sample if numbers.looks_numeric(name.strip("$€£% "))]
    if len(numeric) < 0.9 * len(sample):
        return False
    whole = [int(name) for name in numeric if re.fullmatch(r"-?[0-9]{1,18}", name)]
    if len(whole) < 0.8 * len(numeric):
        return count > FEW_CLASSES or (count > 5 and count > rows / 2)
    if count <= FEW_CLASSES:
        return False
    # Classes are numbered from 0 or 1 with hardly a hole, and each has several samples.
    are_numbered = min(whole) in (-1, 0, 1) and max(whole) < 1.1 * count
    if are_numbered:
        return count > rows / 2 and not is_chosen
    are_rare = count > rows / 10 or float(np.median(np.bincount(targets.labels))) < 5
    return are_rare or not is_chosen


def _guess_warnings(
    table: Table, label: Label, targets: ClassLabels, options: DataOptions
) -> Iterator[str]:
    count, rows = len(targets.classes), len(targets.labels)
    names = list_names(f"'{table.names[column]}'" for column in label.columns)
    if len(label.columns) > 1:
        if label.guessed:
            yield (
                f"The columns {names} are taken as one-hot classes. Set data.label_columns to "
                "confirm that, or data.label_column to change it."
            )
    elif label.guessed or (options.label_column == "auto" and count > max(rows / 2, FEW_CLASSES)):
        yield (
            f"{names} is taken as the class ({count:,} values in {rows:,} rows). Set "
            "data.label_column to confirm or change that."
        )


def class_name_warnings(classes: list[str], options: DataOptions) -> Iterator[str]:
    """Points out names that differ only in case or spacing, and names that mean "missing"."""
    for first, second in lookalikes(classes)[:_MOST_LOOKALIKES]:
        yield f"'{first}' and '{second}' are separate classes. If they are one, spell them alike."
    for name in classes:
        if name.lower() in numbers.MISSING and options.label_column == "auto":
            yield (
                f"'{name}' is taken as a class. If it marks a missing label, empty those cells; "
                "otherwise set data.label_column to confirm it."
            )
