"""Recognises ids and row numbers by their values, where a column's name does not give them away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import WORD_GAPS, is_among, matches
from workbench_core.backend.data.sources.column_names import names_a_measure
from workbench_core.backend.data.sources.features.kinds import KeptOut, TypedColumn
from workbench_core.backend.data.sources.features.text_columns import TextColumn
from workbench_core.backend.data.targets.base import Targets
from workbench_core.spec.experiment.data_options import DataOptions

_FEWEST_IDS = 20
_FEWEST_DISTINCT_IN_A_FIRST_COLUMN = 0.8
_MOST_DISTINCT_WHEN_REPEATED = 0.9


def repeated_id_warning(name: str, cells: pa.Array, options: DataOptions) -> Iterator[str]:
    """Rows of one patient in both splits let a model score by recognising the patient."""
    if options.group_by:
        return
    filled = cells.filter(~is_among(cells, WORD_GAPS))
    count = pc.count_distinct(filled).as_py()
    if 1 < count <= _MOST_DISTINCT_WHEN_REPEATED * len(filled):
        yield (
            f"The id '{name}' repeats ({count:,} values in {len(filled):,} rows), so rows that "
            f"belong together may land in different splits. Set data.group_by to '{name}' to keep "
            "them in one. If it is a category, set data.column_types to words; if neither, list it "
            "in data.ignore_columns."
        )


def without_ids(
    column: TypedColumn, text: TextColumn, targets: Targets, options: DataOptions, is_alone: bool
) -> TypedColumn | KeptOut:
    """Keeps a column out if its values look like ids. A table's only feature draws a warning."""
    if column.words is not None and _are_serial_codes(column.words) and not is_alone:
        warnings = list(repeated_id_warning(column.name, text.cells, options))
        return KeptOut(column.name, "kept out; it holds numbered codes", "id", warnings)
    values, part = column.values, text.parts[0]
    starts_nameless_table = part.column == 0 and not part.table.has_header
    # A few cases may be listed twice, as in UCI's table of breast cancer.
    is_long_and_first = starts_nameless_table and np.median(values) >= 10_000
    share = _FEWEST_DISTINCT_IN_A_FIRST_COLUMN if is_long_and_first else 1
    if names_a_measure(column.name) or not _are_distinct_whole_numbers(column, share):
        return column

    span = values.max() - values.min() + 1
    has_no_holes = span == len(values)
    # Counting from 0 or 1001, or with holes, is also what a setting in an experiment does. That
    # does harm only where the order of the rows tells their label.
    counts_rows = has_no_holes or (part.column == 0 and span < 1.5 * len(values))
    tells_label = counts_rows and _are_sorted(targets, np.argsort(values))
    reason = None
    if has_no_holes and values.min() == 1:
        reason = "it numbers the rows"
    elif is_long_and_first or _are_long_codes(values):
        reason = "it holds long numbers that differ from row to row"
    elif tells_label and targets.one_class_each:
        reason = "it counts the rows, which are sorted by class"

    if reason is not None and not is_alone:
        warning = (
            f"'{column.name}' is kept out as an id, because {reason}. Set data.id_column to "
            "confirm that, or set data.column_types to numbers to make it a feature."
        )
        return KeptOut(column.name, f"kept out; {reason}", "id", [warning])
    if reason is not None or tells_label or (has_no_holes and values.min() > 1):
        warning = (
            f"'{column.name}' is used as a feature, though it looks like an id or a row number. "
            "Set data.id_column to keep it out, or set data.column_types to numbers to confirm it."
        )
        return replace(column, warnings=[*column.warnings, warning])
    return column


def _are_distinct_whole_numbers(column: TypedColumn, share: float) -> bool:
    """Whether a column's whole numbers have at least `share` as many values as it has rows."""
    values = column.values
    if column.holds != "numbers" or column.unit or len(values) < _FEWEST_IDS:
        return False
    # The first few values rule out most columns quickly.
    for some in (values[:_FEWEST_IDS], values):
        if (some % 1 != 0).any() or len(np.unique(some)) < share * len(some):
            return False
    return True


def _are_serial_codes(words: pa.Array) -> bool:
    """Whether there are many words such as P001 and P002, which differ only in their number."""
    if len(words) < _FEWEST_IDS or not matches(words, r"\pL+[-_ ]?\d+").all():
        return False
    return pc.count_distinct(pc.utf8_rtrim(words, "0123456789")).as_py() == 1


def _are_long_codes(values: np.ndarray) -> bool:
    """Account numbers are all of one length, which amounts of that size seldom are."""
    lowest, highest = int(values.min()), int(values.max())
    return lowest >= 10**7 and len(str(lowest)) == len(str(highest))


def _are_sorted(targets: Targets, order: np.ndarray) -> bool:
    """Whether values only rise or fall in `order`, or classes change far less than by chance."""
    if targets.amounts is not None:
        steps = np.diff(targets.amounts[order])
        return bool((steps >= 0).all() or (steps <= 0).all())
    classes = targets.labels[order]
    shares = np.bincount(classes) / len(classes)
    return bool(np.mean(classes[1:] != classes[:-1]) < 0.5 * (1 - shares @ shares))
