"""Chooses the features of one table or several, and encodes them as the training rows teach."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.column_names import names_a_total
from workbench_core.backend.data.sources.decimal_mark import DecimalMark, decimal_mark
from workbench_core.backend.data.sources.features import leaks
from workbench_core.backend.data.sources.features.encoded_rows import encode_rows
from workbench_core.backend.data.sources.features.encodings import Encoding
from workbench_core.backend.data.sources.features.ids import without_ids
from workbench_core.backend.data.sources.features.kinds import (
    KeptOut,
    TypedColumn,
    guess_kind,
    read_as,
)
from workbench_core.backend.data.sources.features.learning import describe, learn_encoding
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.data.sources.features.text_columns import (
    ColumnPart,
    TextColumn,
    TextStore,
)
from workbench_core.backend.data.stores import JoinedStore
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.reading import ColumnReading

_MANY_ROWS = 100_000


def encode_tables(
    options: DataOptions, listing: Listing, parts: list[Listing], train: np.ndarray
) -> Listing:
    """`listing`, which joins `parts`, with its rows as numbers. See `Listing.encoded`.

    What a column holds is judged from all its rows, so that every fold has the same features.
    """
    stores = [part.store for part in parts if isinstance(part.store, TextStore)]
    marks = [_decimal_mark(store) for store in stores]
    warnings = [*listing.warnings, *(warning for mark in marks for warning in mark.warnings)]
    columns = _typed_columns(stores, [each.mark for each in marks], listing.targets, options)
    columns = _without_totals(columns, stores[0], listing.targets)

    encodings: list[Encoding] = []
    features: list[TypedColumn] = []
    readings = {reading.name: reading for reading in listing.columns}
    for column in columns:
        warnings += column.warnings
        name = column.name
        if isinstance(column, KeptOut):
            readings[name] = ColumnReading(name=name, role=column.role, note=column.reason)
        elif (encoding := learn_encoding(column, train)) is None:
            note = "it is empty in the training split"
            readings[name] = ColumnReading(name=name, role="ignored", note=note)
        else:
            encodings.append(encoding)
            features.append(column)
            note = describe(encoding, column)
            readings[name] = ColumnReading(name=name, role="feature", holds=column.holds, note=note)
    if not features:
        raise _no_features(stores[0], [readings[column.name] for column in columns])
    warnings += _leak_warnings(features, stores[0], listing.targets, options)

    pa.default_memory_pool().release_unused()
    encoded = encode_rows(encodings, features, [store.table for store in stores])
    assert isinstance(listing.inputs, TableRows)
    ids = (name for name, reading in readings.items() if reading.role == "id")
    inputs = TableRows.of(encodings, listing.inputs.id_column or next(ids, None), marks[0].mark)
    return replace(
        listing,
        store=encoded[0] if len(encoded) == 1 else JoinedStore(encoded),
        inputs=inputs,
        warnings=warnings,
        columns=list(readings.values()),
        encoded=None,
    )


def _decimal_mark(store: TextStore) -> DecimalMark:
    numeric = [each for each in store.features if store.types.get(each, "numbers") == "numbers"]
    return decimal_mark(store.table, numeric)


def _typed_columns(
    stores: list[TextStore], marks: list[str], targets: Targets, options: DataOptions
) -> list[TypedColumn | KeptOut]:
    first = stores[0]
    places = [{name: index for index, name in enumerate(each.table.names)} for each in stores]
    columns: list[TypedColumn | KeptOut] = []
    for done, index in enumerate(first.features):
        if len(targets.labels) > _MANY_ROWS:
            pa.default_memory_pool().release_unused()  # Arrow would keep what parsing took.
        first.progress("Reading the columns", done, len(first.features))
        name = first.table.names[index]
        parts = zip(stores, places, marks, strict=True)
        text = TextColumn(
            name, [ColumnPart(each.table, at[name], mark) for each, at, mark in parts]
        )
        column: TypedColumn | KeptOut
        if index in first.types:
            column = read_as(text, first.types[index], options)
        else:
            column = guess_kind(text, options)
            if isinstance(column, TypedColumn):
                column = without_ids(column, text, targets, options, len(first.features) == 1)
        if isinstance(column, TypedColumn) and column.holds == "numbers":
            column = replace(column, values=column.values.astype(np.float32))
        columns.append(column)
    return columns


def _numbers_in_order(
    columns: list[TypedColumn], store: TextStore, targets: Targets
) -> dict[str, np.ndarray]:
    """The columns of numbers by name, with a regression's target in its place among them."""
    numbers = {each.name: each.values for each in columns if each.holds == "numbers"}
    if targets.amounts is not None:
        numbers[store.table.names[store.labels[0]]] = targets.amounts
    return {name: numbers[name] for name in store.table.names if name in numbers}


def _without_totals(
    columns: list[TypedColumn | KeptOut], store: TextStore, targets: Targets
) -> list[TypedColumn | KeptOut]:
    """A total says nothing that its terms do not, and gives away a target that is one of them."""
    typed = [column for column in columns if isinstance(column, TypedColumn)]
    numbers = _numbers_in_order(typed, store, targets)
    chosen = _chosen_names(store)
    checked = []
    for column in columns:
        name = column.name
        may_be_total = name in numbers and name not in chosen and names_a_total(name)
        if may_be_total and (terms := leaks.terms_of(name, numbers)):
            column = KeptOut(name, f"it is the total of {list_names(terms)}")
        checked.append(column)
    return checked


def _chosen_names(store: TextStore) -> set[str]:
    return {store.table.names[column] for column in store.types}


def _leak_warnings(
    features: list[TypedColumn], store: TextStore, targets: Targets, options: DataOptions
) -> Iterator[str]:
    """A table's only feature is not reported, since the model has nothing else to go by."""
    if len(features) == 1:
        return
    rows = leaks.examined_rows(len(targets.labels))
    chosen = _chosen_names(store)
    for column in features:
        if column.name in chosen:
            continue
        if targets.amounts is not None:
            gives_away = leaks.tells_value(column, rows, targets.amounts)
        else:
            gives_away = targets.one_class_each and leaks.tells_class(column, rows, targets.labels)
        may_group = targets.one_class_each and not options.group_by
        if may_group and leaks.marks_groups(column, rows, targets.labels):
            yield (
                f"'{column.name}' gives the label away: rows with the same value have the same "
                "label, as those of one patient do. If it is such an id, set data.group_by to "
                f"'{column.name}'. Otherwise list it in data.ignore_columns, or keep it by setting "
                f"data.column_types to {column.holds} for it."
            )
        elif gives_away:
            yield (
                f"'{column.name}' gives the label away: it alone tells the label of nearly every "
                "row, so scores will be too good. List it in data.ignore_columns, or, if it will "
                f"be known when predicting, set data.column_types to {column.holds} for it."
            )
    if targets.amounts is not None:
        target = store.table.names[store.labels[0]]
        terms = leaks.terms_of(target, _numbers_in_order(features, store, targets))
        if not chosen.issuperset(terms):
            yield (
                f"'{target}' is the sum of {list_names(terms)}, which give it away. List them in "
                "data.ignore_columns, or, if they will be known when predicting, set "
                "data.column_types to numbers for them."
            )


def _no_features(store: TextStore, readings: list[ColumnReading]) -> InputError:
    reasons = list_names((f"'{each.name}' ({each.note})" for each in readings), 4)
    return InputError(
        f"{store.table.path} has no column that can be a feature: {reasons}. Add one, or make one "
        "a feature with data.column_types.",
        "data.column_types",
    )
