"""Reads fastText's format, in which each line is a text that starts with `__label__CLASS`."""

import re
from pathlib import Path

from workbench_core.backend.data.formats.sheet import Sheet
from workbench_core.backend.data.formats.text import encoding_warnings, open_text
from workbench_core.spec.experiment.data_options import DataOptions

_PREFIX = "__label__"
_LABELS = re.compile(rf"(?:{_PREFIX}\S+\s*)*")
_FIRST_LABEL = re.compile(rf"\s*{_PREFIX}[^\s,;]+[ \t]")
_SNIFFED_CHARACTERS = 1000


def starts_with_label(text: str) -> bool:
    return _FIRST_LABEL.match(text) is not None


def is_fasttext(path: Path, options: DataOptions) -> bool:
    with open_text(path, options.encoding, "UTF-8 text") as file:
        return starts_with_label(file.read(_SNIFFED_CHARACTERS))


def read_fasttext(path: Path, options: DataOptions) -> Sheet:
    """A table with the columns `text` and `label`. Several labels of a line share one cell."""
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.formats.cells import Cells, stripped

    rows = {0: ["text", "label"]}
    with open_text(path, options.encoding, "UTF-8 text") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            labels = _LABELS.match(line)
            assert labels is not None
            names = sorted(label.removeprefix(_PREFIX) for label in labels[0].split())
            # fastText's own examples put a comma between the label and the text.
            text = line[labels.end() :].removeprefix(", ")
            if row := stripped([text, ", ".join(names)]):
                rows[number] = row
    cells = Cells.of_rows(list(rows.values()), list(rows), 2)
    return Sheet(
        path,
        cells.columns,
        cells.line_numbers,
        cells.lengths,
        width=2,
        delimiter=" ",
        has_header=True,
        layout="fastText's format",
        warnings=encoding_warnings(path, options.encoding),
        options_used=("encoding",),
    )
