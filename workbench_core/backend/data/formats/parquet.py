"""Reads a Parquet file, and writes its typed values as text without losing a digit."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench_core.backend.data.formats.cells import INVISIBLE, SPACES, Cells
from workbench_core.backend.data.formats.text import MAX_BYTES, too_large
from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored

MOST_VALUES = 64_000_000
_BATCH_ROWS = 16_384
_TEXTS_AT_ONCE = 256
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_TAGS_AT_MOST = 4
"""Lists of whole numbers that are no longer than this are more likely tags than features."""


class ParquetCells(NamedTuple):
    """The cells, whose first row holds the columns' names."""

    cells: Cells
    has_fractions: bool
    ignored: list[Ignored]


def read_parquet(path: Path, progress: Progress) -> ParquetCells:
    columns, ignored = [], []
    has_fractions = False
    with _explaining_damage(path):
        for name, values in _flat_columns(_read_table(path, progress)):
            text = _as_text(values)
            if text is None:
                reason = f"its values are of the type {values.type}, and not numbers or text"
                ignored.append(Ignored(what=f"the column '{name}'", reason=reason))
                continue
            has_fractions |= pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
            cells = pa.concat_arrays([pa.array([name.strip()]), *text.fill_null("").chunks])
            columns.append(pa.chunked_array([cells]))
            pa.default_memory_pool().release_unused()
    cells = Cells.of_columns(columns, first_line=0) if columns else Cells.joined([])
    return ParquetCells(cells, has_fractions, ignored)


class ColumnNames(NamedTuple):
    all: list[str]
    of_text: list[str]


def text_columns(path: Path) -> ColumnNames:
    """Reads nothing but the file's schema."""
    with _explaining_damage(path), path.open("rb") as stream, pq.ParquetFile(stream) as file:
        schema = file.schema_arrow
    return ColumnNames(schema.names, [field.name for field in schema if _is_text(field.type)])


def stream_texts(path: Path, column: str) -> Iterator[str]:
    """The cells of one column of text, just as they are, from a file of any size."""
    with (
        _explaining_damage(path),
        path.open("rb") as stream,
        pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20) as file,
    ):
        for batch in file.iter_batches(_TEXTS_AT_ONCE, columns=[column], use_threads=False):
            yield from (text or "" for text in batch.column(0).to_pylist())


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, PermissionError):
            raise
        raise InputError(
            f"{path} is not a readable Parquet file: {first_line(error).rstrip('.')}. Copy it "
            "again, or save it as CSV."
        ) from None


def _read_table(path: Path, progress: Progress) -> pa.Table:
    """Parquet packs well, so the limits are checked on what the file unpacks to."""
    with path.open("rb") as stream, pq.ParquetFile(stream, pre_buffer=False) as file:
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        if sum(group.total_byte_size for group in groups) > MAX_BYTES:
            raise too_large(path)
        count = sum(
            group.column(number).num_values
            for group in groups
            for number in range(group.num_columns)
        )
        if count > MOST_VALUES:
            raise InputError(
                f"{path} holds {count:,} values, which is over the limit of {MOST_VALUES:,}. Use "
                "a part of it, or save it as NPZ or HDF5 arrays."
            )
        batches, size, rows = [], 0, 0
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            batches.append(batch)
            size, rows = size + batch.nbytes, rows + len(batch)
            if size > MAX_BYTES:
                raise too_large(path)
            progress(f"Reading {path.name}", rows, file.metadata.num_rows)
        return pa.Table.from_batches(batches, file.schema_arrow)


def _flat_columns(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each column with its name. pandas stores its index last, but writes it first in a CSV."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = list(zip(table.column_names, table.columns, strict=True))
    named.sort(key=lambda each: each[0] not in index and not each[0].startswith("__index_level_"))
    del table  # Each column's memory is then free once it has been turned into text.
    named.reverse()
    while named:
        name, values = named.pop()
        yield from _flattened("" if name.startswith("__index_level_") else name, values)


def _flattened(name: str, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """A column for each field of a struct, and for each element of a vector."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_struct(values.type):
        for field, part in zip(values.type, values.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", part)
    elif length := _vector_length(values):
        for position in range(length):
            yield f"{name}[{position}]", pc.list_element(values, position)
    else:
        yield name, values


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _vector_length(values: pa.ChunkedArray) -> int:
    """The length of the column's lists if they are vectors of numbers, and otherwise 0."""
    if not _is_list(values.type):
        return 0
    lengths = pc.unique(pc.list_value_length(values)).drop_null().to_pylist()
    if len(lengths) != 1:
        return 0
    element = values.type.value_type
    is_long = pa.types.is_integer(element) and lengths[0] > _TAGS_AT_MOST
    return int(lengths[0]) if is_long or pa.types.is_floating(element) else 0


def _as_text(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The values as text, or None for those that have none, such as an image's bytes."""
    kind = values.type
    if _is_list(kind):
        return _lists_as_json(values)
    if pa.types.is_duration(kind):
        seconds = pc.divide(values.cast(pa.int64()), float(_PER_SECOND[kind.unit]))
        return _floats_as_text(seconds)
    if pa.types.is_floating(kind):
        return _floats_as_text(values.cast(pa.float32()) if kind == pa.float16() else values)
    if pa.types.is_timestamp(kind) and kind.tz:
        values = pc.local_timestamp(values)
    try:
        text = values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        # Python reads no more than microseconds.
        text = pc.replace_substring_regex(text, r"(\.\d{6})\d+$", r"\1")
        return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return pc.utf8_trim(text, SPACES + INVISIBLE)


def _floats_as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas keeps whole numbers as floats if some are missing. They get no exponent here."""
    numbers = values.to_numpy()
    is_missing = np.isnan(numbers)
    known = numbers[~is_missing]
    if (np.abs(known) < 2**53).all() and (known == np.round(known)).all():
        numbers = np.where(is_missing, 0, numbers).astype(np.int64)
    return pa.chunked_array([pa.array(numbers, mask=is_missing)]).cast(pa.string())


def _lists_as_json(values: pa.ChunkedArray) -> pa.ChunkedArray:
    def text(items: list[object] | None) -> str | None:
        return None if items is None else json.dumps(items, ensure_ascii=False, default=str)

    chunks = [pa.array(map(text, chunk.to_pylist()), pa.string()) for chunk in values.chunks]
    return pa.chunked_array(chunks, pa.string())
