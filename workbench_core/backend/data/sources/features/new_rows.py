"""Reads a new table to predict on, with its columns found by name and encoded as in training."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.date_columns import date_order, parse_dates
from workbench_core.backend.data.formats.number_columns import is_currency, units_in, usual_unit
from workbench_core.backend.data.formats.sheet import Sheet, read_sheet
from workbench_core.backend.data.formats.word_columns import folded, parse_booleans, parse_words
from workbench_core.backend.data.inputs.base import NewSample, RowId, Sized
from workbench_core.backend.data.sources.column_names import LABEL, OUTCOME, simplified
from workbench_core.backend.data.sources.columns import named_ids
from workbench_core.backend.data.sources.decimal_mark import decimal_mark
from workbench_core.backend.data.sources.features.encoded_rows import encode_rows, known_words
from workbench_core.backend.data.sources.features.encodings import (
    DateEncoding,
    Encoding,
    NumberEncoding,
    WordEncoding,
)
from workbench_core.backend.data.sources.features.kinds import TypedColumn
from workbench_core.backend.data.sources.features.text_columns import ColumnPart, TextColumn
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.table_header import (
    LAST_HEADER_ROW,
    Header,
    header_at,
    without_header,
)
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

Warn = Callable[[str], None]


def read_new_rows(
    path: Path,
    encodings: list[Encoding],
    id_column: str | None,
    usual_mark: str,
    options: DataOptions,
    problems: list[SampleProblem],
    progress: Progress,
) -> list[NewSample]:
    """A sample for every row. The first carries the warnings about the table."""
    sheet = read_sheet(path, options.model_copy(update={"decimal": "auto"}), progress, is_new=True)
    table = Table.below(_find_header(sheet, encodings), sheet, options)
    problems += table.problems
    if not len(table):
        return []
    places = [table.requested("data.source", encoding.name) for encoding in encodings]
    numeric = [at for at, each in zip(places, encodings, strict=True) if each.holds == "numbers"]
    mark, doubts = decimal_mark(table, numeric, usual=usual_mark)
    warnings = [*sheet.warnings, *doubts]
    warnings += [f"{each.what} is left out, because {each.reason}." for each in table.totals]
    if not table.has_header and len(table.names) > len(places) and not _are_numbered(encodings):
        warnings.append(
            f"{path} has no header, so its first columns are taken as "
            f"{list_names(each.name for each in encodings)}. If they are not, add a header."
        )
    columns = []
    for encoding, place in zip(encodings, places, strict=True):
        text = TextColumn(encoding.name, [ColumnPart(table, place, mark)])
        columns.append(_read_column(text, encoding, warnings.append))
    (store,) = encode_rows(encodings, columns, [table])
    ids = row_ids(table, _id_column(table, id_column, places, options))
    samples = [
        NewSample(table.where(row), partial(_read_row, store, row), row_id)
        for row, row_id in enumerate(ids)
    ]
    samples[0] = samples[0]._replace(warnings=tuple(warnings))
    return samples


def row_ids(table: Table, column: int | None) -> list[RowId | None]:
    if column is None:
        return [None] * len(table)
    name = table.names[column]
    if not table.has_header or name.startswith("Unnamed: "):
        name = "id"
    return [RowId(name, cell) for cell in table.cells(column).to_pylist()]


def _read_row(store: Store, row: int) -> Sized:
    return store.read(row, 0), ()


def _find_header(sheet: Sheet, encodings: list[Encoding]) -> Header:
    """A table with no header must have the features where training had them, or nothing else."""
    wanted = [encoding.name for encoding in encodings]
    rows = sheet.head(LAST_HEADER_ROW)
    missing = wanted
    for index in range(len(rows)):
        header = header_at(sheet, index)
        present = {*header.names, *filter(None, map(simplified, header.names))}
        absent = [name for name in wanted if not _is_present(name, present, len(header.names))]
        if not absent:
            return header
        missing = min(missing, absent, key=len)
    width = max(map(len, rows))
    if missing == wanted and _is_data(rows[0], encodings):
        if width == len(wanted):
            return Header(wanted, 0)
        if _are_numbered(encodings):
            if set(wanted) <= set(without_header(width).names):
                return without_header(width)
        elif width > len(wanted):
            return Header([*wanted, *without_header(width).names[len(wanted) :]], 0)
    raise InputError(
        f"{sheet.path} lacks columns that the model needs: {list_names(missing)}. Add them."
    )


def _are_numbered(encodings: list[Encoding]) -> bool:
    """Whether the table that the model was trained on had no header."""
    return all(re.fullmatch(r"column \d+", encoding.name) for encoding in encodings)


def _is_present(name: str, present: set[str], width: int) -> bool:
    """`Table` gives names of its own to a column that has none, or that of an earlier one."""
    if name in present or simplified(name) in present:
        return True
    if copy := re.fullmatch(r"(.+)\.\d+", name):
        return copy[1] in present
    return name.startswith("Unnamed: ") and "" in present


def _is_data(row: list[str], encodings: list[Encoding]) -> bool:
    """Whether a row holds a number, or a word that training saw, as no header is likely to."""
    words = {word for each in encodings if isinstance(each, WordEncoding) for word in each.words}
    return bool(words.intersection(row) or units_in(pa.array(row))[""])


def _id_column(
    table: Table, trained_name: str | None, features: list[int], options: DataOptions
) -> int | None:
    """The column of the same name as in training, another with an id's name, or a first one."""
    if trained_name is not None:
        column = table.find(trained_name)
        if column is not None and column not in features:
            return column
    others = sorted(set(range(len(table.names))) - set(features))
    if ids := named_ids(table, others, options):
        return ids[0]
    if 0 in others and pc.count_distinct(table.cells(0)).as_py() == len(table):
        return None if table.simplified[0] in (*LABEL, *OUTCOME) else 0
    return None


def _read_column(text: TextColumn, encoding: Encoding, warn: Warn) -> TypedColumn:
    if isinstance(encoding, WordEncoding):
        return _read_words(text, encoding, warn)
    if isinstance(encoding, DateEncoding):
        values = _read_dates(text, encoding, warn)
    elif encoding.holds == "booleans":
        values = parse_booleans(text.cells)
    else:
        values = _read_numbers(text, encoding, warn)
    if len(strays := text.strays(values)):
        warn(
            f"'{text.name}' held {encoding.holds} in training, so other cells such as "
            f"{text.quote(strays[0])} are filled as gaps ({len(strays):,} in all)."
        )
    return TypedColumn(text.name, encoding.holds, values)


def _read_numbers(text: TextColumn, encoding: NumberEncoding, warn: Warn) -> np.ndarray:
    """Cells may lack training's unit, have a currency that it lacked, or say true for 1."""
    unit = usual_unit(units_in(text.sample))
    if unit == encoding.unit or (unit and encoding.unit) or (unit and not is_currency(unit)):
        unit = encoding.unit
    elif len(text.sample) and encoding.unit and not is_currency(encoding.unit):
        warn(f"The numbers in '{text.name}' are taken to be in {encoding.unit}, as in training.")
    values = text.numbers(unit)
    if np.isnan(values).all() and encoding.fill in (0, 1):
        return parse_booleans(text.cells)
    return values


def _read_dates(text: TextColumn, encoding: DateEncoding, warn: Warn) -> np.ndarray:
    order = date_order(text.cells)
    day_first = bool(encoding.day_first)
    if order is not None and (order.shown or encoding.day_first is None):
        day_first = order.day_first
        first = "day" if day_first else "month"
        if not order.shown:
            warn(
                f"The dates in '{text.name}' are read with the {first} first, though none shows "
                "which comes first. Write them as 2020-12-31 to be sure."
            )
        elif encoding.day_first not in (None, day_first):
            warn(f"The dates in '{text.name}' have the {first} first, unlike those in training.")
    return parse_dates(text.cells, day_first)


def _read_words(text: TextColumn, encoding: WordEncoding, warn: Warn) -> TypedColumn:
    """A word that training saw only in another case, such as MALE for male, counts as that one."""
    codes, words = parse_words(text.cells)
    known = set(encoding.words)
    spellings = {folded(word): word for word in encoding.words}
    respelled = [
        word if word in known else spellings.get(folded(word), word) for word in words.to_pylist()
    ]
    column = TypedColumn(text.name, "words", codes, pa.array(respelled, pa.string()))
    unseen = np.flatnonzero((known_words(encoding, column) < 0) & (codes >= 0))
    if len(unseen):
        warn(
            f"'{text.name}' has words that were rare or absent in training, such as "
            f"{text.quote(unseen[0])} ({len(unseen):,} in all). The model cannot tell them apart."
        )
    return column
