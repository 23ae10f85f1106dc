"""The list of corrections: a CSV file that says which samples to exclude, relabel or keep."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

from workbench_core.errors import InputError, suggest

KEY = "data.corrections"
COLUMNS = ("sample", "action", "label", "was", "check", "note")
Action = Literal["exclude", "relabel", "keep"]

_MOST_BYTES = 2**28
_DELIMITERS = ",;\t"
_FORMULA_STARTS = tuple(f"'{start}" for start in "=+-@")
"""Such text is saved behind an apostrophe, so that a spreadsheet does not run it."""


@dataclass(frozen=True)
class Correction:
    """One row of the list."""

    sample: str
    """The sample's name within its source, such as `cats/7.jpg`, `line 12` or `item 300`."""
    action: Action
    label: str = ""
    """The class that `relabel` gives the sample."""
    was: str = ""
    """The class that the source gave the sample when the row was written. It may be empty."""
    check: str = ""
    """A short hash of the sample when the row was written. It may be empty."""
    note: str = ""
    line: int = field(default=0, compare=False)
    """Its line in the file, for messages."""

    def cells(self) -> list[str]:
        return [getattr(self, column) for column in COLUMNS]


class StoredCorrection(NamedTuple):
    """A row as a run stores it, once it has been checked against the data."""

    sample: str
    action: str
    label: str
    position: int
    """The sample's index in the whole data, which finds it if its files have moved apart."""


def read_corrections(path: Path) -> list[Correction]:
    """The rows of a list. Raises `InputError` for any that makes no sense even without the data."""
    lines = _numbered_rows(path, _read_text(path))
    first = next(lines, None)
    if first is None:
        return []
    columns = _columns_in(path, first[1])
    return [_parse_row(path, line, columns, cells) for line, cells in lines]


def row_error(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}", KEY)


def composed(name: str) -> str:
    """A name in the form in which names are compared. macOS stores accents apart from letters."""
    printable = name.encode("utf-8", "backslashreplace").decode()
    return unicodedata.normalize("NFC", printable).strip()


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the list of corrections {path}: {error.strerror}. Check {KEY}.", KEY
        ) from None
    if len(raw) > _MOST_BYTES:
        raise InputError(f"{path} is too large for a list of corrections. Check {KEY}.", KEY)
    try:
        return raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.", KEY) from None


def _numbered_rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    header = text.lstrip().partition("\n")[0]
    delimiter = max(_DELIMITERS, key=header.count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [_unescaped(cell.strip()) for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise row_error(path, reader.line_num, f"this is not CSV ({error}).") from None


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith(_FORMULA_STARTS) else cell


def _columns_in(path: Path, header: Sequence[str]) -> list[str]:
    columns = [name.lower() for name in header]
    if "sample" not in columns or "action" not in columns:
        raise InputError(
            f"{path} is not a list of corrections. Its first line must name the columns, as in "
            "'sample,action,label'.",
            KEY,
        )
    for name in filter(None, columns):
        if name not in COLUMNS:
            hint = suggest(name, COLUMNS)
            raise InputError(f"{path} has the unknown column '{name[:80]}'. {hint}", KEY)
        if columns.count(name) > 1:
            raise InputError(f"{path} has two columns named '{name}'. Remove one.", KEY)
    return columns


def _parse_row(path: Path, line: int, columns: list[str], cells: list[str]) -> Correction:
    values = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
    if len(values) < sum(map(bool, cells)):
        problem = "a cell has no column. Put a name that holds a comma in quotation marks."
        raise row_error(path, line, problem)
    sample, action = values.pop("sample", ""), values.pop("action", "").lower()
    if not sample:
        raise row_error(path, line, "the row names no sample. Name one, or remove the row.")
    if action not in get_args(Action):
        hint = suggest(action, get_args(Action))
        raise row_error(path, line, f"'{action[:80]}' is no action. {hint}")
    if action == "relabel" and "label" not in values:
        raise row_error(path, line, "'relabel' needs the new class in the column 'label'.")
    if action != "relabel" and "label" in values:
        problem = f"'{action}' takes no label. Empty that cell, or change the action to 'relabel'."
        raise row_error(path, line, problem)
    return Correction(sample, cast(Action, action), line=line, **values)
