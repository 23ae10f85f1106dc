"""Reads JSON Lines, or one JSON list, as a table with a row for each object."""

import json
from collections.abc import Iterator
from pathlib import Path

from workbench_core.backend.data.formats.cells import Cells, stripped
from workbench_core.backend.data.formats.sheet import Sheet
from workbench_core.backend.data.formats.text import encoding_warnings, open_text
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_EXAMPLE = 'Put an object such as {"text": "Superb.", "label": "good"} on each line.'


def read_json_records(path: Path, options: DataOptions) -> Sheet:
    """The keys are the columns. A row's number is its line, or its place in the list."""
    with open_text(path, options.encoding, "UTF-8 text") as file:
        text = file.read()
    records: dict[int, dict[str, object]] = {}
    for number, record in _values(path, text):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}, is no JSON object. {_EXAMPLE}")
        records[number] = record
    names = list({name: None for record in records.values() for name in record})
    if not names:
        raise InputError(f"{path} is empty. {_EXAMPLE}")
    rows = [[_as_cell(name) for name in names]]
    rows += [stripped(_as_cell(record.get(name)) for name in names) for record in records.values()]
    cells = Cells.of_rows(rows, [0, *records], len(names))
    return Sheet(
        path,
        cells.columns,
        cells.line_numbers,
        cells.lengths,
        width=len(names),
        has_header=True,
        layout="JSON objects",
        warnings=encoding_warnings(path, options.encoding),
        options_used=("encoding",),
    )


def _values(path: Path, text: str) -> Iterator[tuple[int, object]]:
    if text.lstrip().startswith("["):
        values = _parsed(path, text, first_line=1)
        assert isinstance(values, list)
        yield from enumerate(values, 1)
        return
    # `splitlines` would also split at characters that JSON allows within a string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            yield number, _parsed(path, line, number)


def _parsed(path: Path, text: str, first_line: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}, is not JSON: {error.msg}. {_EXAMPLE}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}, cannot be read. {_EXAMPLE}") from None


def _as_cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode("utf-8", "replace").decode()  # JSON can hold half of an emoji.
