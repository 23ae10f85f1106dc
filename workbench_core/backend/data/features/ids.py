"""Recognises ids and row numbers by their values, where a column's name does not give them away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.features.kinds import KeptOut, TypedColumn
from workbench_core.backend.data.features.text_columns import TextColumn
from workbench_core.backend.data.formats.number_columns import WORD_GAPS, is_among, matches
from workbench_core.backend.data.sources.column_names import names_a_measure
from workbench_core.spec.experiment.data_options import DataOptions

_FEWEST_IDS = 20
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
    column: TypedColumn, text: TextColumn, classes: np.ndarray | None, options: DataOptions
) -> TypedColumn | KeptOut:
    """Keeps a column out if its values look like ids. `classes` are the rows', if they have any."""
    if column.words is not None and _are_serial_codes(column.words):
        warnings = list(repeated_id_warning(column.name, text.cells, options))
        return KeptOut(column.name, "kept out; it holds numbered codes", "id", warnings)
    values = column.values
    if column.holds != "numbers" or column.unit or len(values) < _FEWEST_IDS:
        return column
    if names_a_measure(column.name) or (values[:_FEWEST_IDS] % 1 != 0).any():
        return column
    span = values.max() - values.min() + 1
    if not span >= len(values) or (values % 1).any() or len(np.unique(values)) < len(values):
        return column

    part = text.parts[0]
    is_first = part.column == 0
    if span == len(values) and values.min() == 1:
        return _kept_out(column, "it numbers the rows")
    if _are_long_codes(values, is_first and not part.table.has_header):
        return _kept_out(column, "it holds long numbers that are all different")
    # Counting from 0 or 1001, or with holes, is also what a setting in an experiment does. That
    # does harm only where the order of the rows tells their label.
    counts_rows = span == len(values) or (is_first and span < 1.5 * len(values))
    if counts_rows and classes is not None and _are_sorted(classes[np.argsort(values)]):
        return _kept_out(column, "it counts the rows, which are sorted by class")
    if span == len(values) and values.min() > 1:
        warning = (
            f"'{column.name}' is used as a feature, though it counts up as row numbers do. Set "
            "data.id_column to keep it out, or set data.column_types to numbers to confirm it."
        )
        return replace(column, warnings=[*column.warnings, warning])
    return column


def _kept_out(column: TypedColumn, reason: str) -> KeptOut:
    warning = (
        f"'{column.name}' is kept out as an id, because {reason}. Set data.id_column to confirm "
        "that, or set data.column_types to numbers to make it a feature."
    )
    return KeptOut(column.name, f"kept out; {reason}", "id", [warning])


def _are_serial_codes(words: pa.Array) -> bool:
    """Whether there are many words such as P001 and P002, which differ only in their number."""
    if len(words) < _FEWEST_IDS or not matches(words, r"\pL+[-_ ]?\d+").all():
        return False
    return pc.count_distinct(pc.utf8_rtrim(words, "0123456789")).as_py() == 1


def _are_long_codes(values: np.ndarray, starts_nameless_table: bool) -> bool:
    """Account numbers are all of one length, which amounts of that size seldom are."""
    if starts_nameless_table and np.median(values) >= 10_000:
        return True
    lowest, highest = int(values.min()), int(values.max())
    return lowest >= 10**7 and len(str(lowest)) == len(str(highest))


def _are_sorted(classes: np.ndarray) -> bool:
    """Whether neighbours differ in class far less often than they would by chance."""
    shares = np.bincount(classes) / len(classes)
    return bool(np.mean(classes[1:] != classes[:-1]) < 0.5 * (1 - shares @ shares))
