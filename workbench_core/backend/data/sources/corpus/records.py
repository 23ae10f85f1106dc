"""Reads the documents of a file that has one in each record: JSON Lines, Parquet or a table."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from workbench_core.backend.data.formats.sheet import is_parquet
from workbench_core.backend.data.formats.text import open_text, plain_suffix
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import ignore_progress

if TYPE_CHECKING:
    from workbench_core.backend.data.sources.table_cells import Table

USUAL_FIELDS = ("text", "content", "story", "body")
_TABLE_SUFFIXES = (".csv", ".tsv", ".json")
_LONGEST_FIRST_LINE = 2**24


class FileReading(BaseModel):
    """How a file was read, which the cache keeps with its tokens."""

    column: str = ""
    """The column or field that holds the documents. It is empty for plain text."""
    faulty_rows: int = 0
    """How many rows of a table were left out, because they have too many cells."""
    warnings: list[str] = []


def may_hold_records(path: Path) -> bool:
    return plain_suffix(path) in (".jsonl", ".ndjson", *_TABLE_SUFFIXES) or is_parquet(path)


def texts_of_records(
    path: Path, options: DataOptions, reading: FileReading
) -> Iterable[str] | None:
    """Each record's text, or None if the file is to be read as plain text. It fills `reading`."""
    if is_parquet(path):
        return _parquet_texts(path, options, reading)
    if _is_json_lines(path, options):
        return _json_lines_texts(path, options, reading)
    if plain_suffix(path) not in _TABLE_SUFFIXES:
        return None
    try:
        return _table_texts(path, options, reading)
    except InputError:
        if options.text_column != "auto":
            raise
        return None


def field_names(path: Path, options: DataOptions) -> list[str]:
    """A quick look at the names in Parquet or JSON Lines, or at the first line of a table."""
    if is_parquet(path):
        from workbench_core.backend.data.formats.parquet import text_columns

        return text_columns(path).all
    if _is_json_lines(path, options):
        return list(_first_record(path, options))
    with open_text(path, options.encoding, "UTF-8 text", any_size=True) as file:
        return [file.readline(_LONGEST_FIRST_LINE).strip().strip('"')]


def _is_json_lines(path: Path, options: DataOptions) -> bool:
    """Many published corpora name their JSON Lines `.json`."""
    if plain_suffix(path) == ".json":
        return _text_field(_first_record(path, options), options) is not None
    return plain_suffix(path) in (".jsonl", ".ndjson")


def _first_record(path: Path, options: DataOptions) -> dict[str, object]:
    with open_text(path, options.encoding, "UTF-8 text", any_size=True) as file:
        try:
            record = json.loads(file.readline(_LONGEST_FIRST_LINE))
        except (json.JSONDecodeError, RecursionError):
            return {}
    return record if isinstance(record, dict) else {}


def _text_field(names: Iterable[str], options: DataOptions) -> str | None:
    """The name that `data.text_column` gives, or else the most usual one, in any letter case."""
    if options.text_column != "auto":
        return options.text_column if options.text_column in names else None
    spellings = {name.lower(): name for name in names}
    return next((spellings[usual] for usual in USUAL_FIELDS if usual in spellings), None)


def _json_lines_texts(path: Path, options: DataOptions, reading: FileReading) -> Iterator[str]:
    with open_text(path, options.encoding, "UTF-8 text", any_size=True) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                reading.column, text = _text_in(line, options, f"{path}, line {number},")
                yield text


def _text_in(line: str, options: DataOptions, place: str) -> tuple[str, str]:
    """The name of the line's field of text, and its text."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(
            f"{place} is not JSON. Mend the line, or rename the file to .txt to read it as it is."
        ) from None
    fields = record if isinstance(record, dict) else {}
    name = _text_field(fields, options)
    if name is None or not isinstance(fields[name], str | None):
        raise InputError(
            f"{place} has no text in a field '{name or _wanted(options)}'. Set data.text_column to "
            f"the field that holds it. The line has: {list_names(fields, 8) or 'no fields'}.",
            "data.text_column",
        )
    text: str = fields[name] or ""
    # JSON can spell half of a surrogate pair, which is no character.
    return name, text.encode("utf-8", "replace").decode()


def _wanted(options: DataOptions) -> str:
    return USUAL_FIELDS[0] if options.text_column == "auto" else options.text_column


def _parquet_texts(path: Path, options: DataOptions, reading: FileReading) -> Iterator[str]:
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.formats.parquet import stream_texts, text_columns

    names = text_columns(path).of_text
    name = _text_field(names, options)
    if name is None and options.text_column == "auto" and len(names) == 1:
        name = names[0]
    if name is None:
        raise InputError(
            f"{path} has no text in a column '{_wanted(options)}'. Set data.text_column to the "
            f"column that holds it. Its columns of text are: {list_names(names, 8) or 'none'}.",
            "data.text_column",
        )
    reading.column = name
    return stream_texts(path, name)


def _table_texts(path: Path, options: DataOptions, reading: FileReading) -> list[str] | None:
    from workbench_core.backend.data.sources.texts.table_files import lone_column, open_table

    names = USUAL_FIELDS if options.text_column == "auto" else (options.text_column,)
    if (lone := lone_column(path, names, options)) is not None:
        reading.column = lone.name
        return list(lone.texts.values())
    table = open_table(path, options, ignore_progress, is_new=True)
    column = _text_column(table, options)
    if column is None:
        return None
    reading.column = table.names[column]
    reading.faulty_rows = len(table.problems)
    reading.warnings = table.sheet.warnings
    return list(table.cells(column).to_pylist())


def _text_column(table: "Table", options: DataOptions) -> int | None:
    """Without a header nothing is guessed, since the commas may be those of sentences."""
    from workbench_core.backend.data.sources.texts.columns import TEXT_NAMES

    if options.text_column != "auto":
        return table.requested("data.text_column", options.text_column)
    if not table.has_header:
        return None
    return table.first_named((*USUAL_FIELDS, *TEXT_NAMES), list(range(len(table.names))))
