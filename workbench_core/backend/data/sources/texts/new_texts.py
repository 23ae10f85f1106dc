"""Finds the texts to predict: the lines of a file, the files of a folder, or a table's rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.fasttext import starts_with_label
from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.sheet import Sheet
from workbench_core.backend.data.formats.text import encoding_for_new_file, open_text
from workbench_core.backend.data.inputs.base import RowId
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.sources.texts.folders import (
    is_text_file,
    read_text_file,
    reason_in,
)
from workbench_core.backend.data.sources.texts.found import tidied
from workbench_core.backend.data.sources.texts.kinds_of_file import is_surely_table
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_WANTED = "Name a text file, a folder of them, or a table."
_REGULAR_SHARE = 0.8


class NewText(NamedTuple):
    """A text to predict."""

    name: str
    text: str
    id: RowId | None = None


class TrainedOn(NamedTuple):
    """How the training texts were kept, which says how new ones are likely to be."""

    files: bool = False
    """Whether each had a file to itself. If not, each line of a text file is a text."""
    column: str = ""
    """The name of their column, if they came from a table."""


def find_new_texts(
    path: Path,
    trained_on: TrainedOn,
    options: DataOptions,
    problems: list[SampleProblem],
    progress: Progress,
) -> list[NewText]:
    try:
        if path.is_dir():
            files = [path / name for name in walk(path, "", problems) if is_text_file(name)]
            return _whole_files(files, options, problems)
        if is_surely_table(path):
            return _rows(path, trained_on.column, options, problems, progress)
        path.stat()
        if not is_text_file(path.name):
            raise InputError(f"The model takes texts, and {path} holds none. {_WANTED}")
        if trained_on.files:
            return _whole_files([path], options, problems)
        lines = _lines(path, options)
        if lines and (starts_with_label(lines[0].text) or all("\t" in each.text for each in lines)):
            return _rows(path, trained_on.column, options, problems, progress)
        return lines
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_WANTED}") from None


def _whole_files(
    files: list[Path], options: DataOptions, problems: list[SampleProblem]
) -> list[NewText]:
    texts = []
    for file in files:
        try:
            encoding = encoding_for_new_file(file, options.encoding)
            texts.append(NewText(str(file), read_text_file(file, encoding)))
        except (BadSample, OSError) as error:
            problems.append(problem(file, error))
        except InputError as error:
            problems.append(problem(file, reason_in(error, file)))
    return texts


def _lines(path: Path, options: DataOptions) -> list[NewText]:
    with open_text(path, encoding_for_new_file(path, options.encoding), "UTF-8 text") as file:
        lines = enumerate(map(tidied, file), 1)
        return [NewText(f"{path}, line {number}", text) for number, text in lines if text]


def _rows(
    path: Path, name: str, options: DataOptions, problems: list[SampleProblem], progress: Progress
) -> list[NewText]:
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.columns import named_ids
    from workbench_core.backend.data.sources.texts.columns import TEXT_NAMES, guess_text_column
    from workbench_core.backend.data.sources.texts.table_files import lone_column, open_table

    if (lone := lone_column(path, [name] if name else [], options)) is not None:
        return [NewText(f"{path}, line {line}", tidied(text)) for line, text in lone.texts.items()]
    options = options.model_copy(update={"text_column": name or "auto"})
    table = open_table(path, options, progress, is_new=True)
    is_named = bool(name) and table.has_header and table.find(name) is not None
    if (
        not (is_named or set(table.simplified) & set(TEXT_NAMES))
        and table.sheet.delimiter not in ("", "\t")
        and _is_ragged(table.sheet)
    ):
        return _lines(path, options)
    problems += table.problems
    columns = list(range(len(table.names)))
    ids = named_ids(table, columns, options)
    if options.id_column != "auto" and (chosen := table.find(options.id_column)) is not None:
        ids.insert(0, chosen)
    column = table.find(name) if name and table.has_header else None
    if len(columns) == 1:
        column = 0
    if column is None:
        try:
            column, _ = guess_text_column(table, [each for each in columns if each not in ids])
        except InputError:
            raise InputError(
                f"It is not clear which column of {path} holds the texts. Name that column "
                f"'{name or 'text'}' in a first row."
            ) from None
    texts = []
    for row, text in enumerate(table.cells(column).to_pylist()):
        row_id = RowId(table.names[ids[0]], table.cell(row, ids[0])) if ids else None
        texts.append(NewText(table.where(row), tidied(text), row_id))
    return texts


def _is_ragged(sheet: Sheet) -> bool:
    """Whether the commas of a file are those of its sentences, and separate no columns."""
    return bool(np.mean(sheet.lengths == sheet.width) < _REGULAR_SHARE)
