"""Finds the row that names the columns of a file of sentences, if there is one."""

import re
from itertools import islice

from workbench_core.backend.data.formats.sheet import Rows
from workbench_core.backend.data.splits import split_named
from workbench_core.spec.experiment.data_options import DataOptions

SURE_NAMES = ("source", "src", "input", "sentence", "english", "en", "eng", "source_text")
"""One of these, in either of the first two cells, is enough to make the first row a header."""
SOURCE_WORDS = {"source", "src", "input", "question", "prompt", "original"}
TARGET_WORDS = {"target", "tgt", "trg", "output", "answer", "response", "translated", "reference"}
ID_WORDS = {"id", "idx", "index", "unnamed", "uuid"}
_OTHER_WORDS = """
    sentence sentences text texts word words phrase translation language lang split attribution
    license licence afrikaans amharic arabic bengali bulgarian burmese cantonese catalan chinese
    croatian czech danish dutch english esperanto estonian farsi finnish french german greek
    gujarati hebrew hindi hungarian indonesian italian japanese kannada korean latin malay
    malayalam mandarin marathi nepali norwegian persian polish portuguese punjabi romanian russian
    serbian slovak spanish swahili swedish tagalog tamil telugu thai turkish ukrainian urdu
    vietnamese yoruba deutsch español français italiano português ar bg bn ca cs da de el en es et
    fa fi fr he hi hu it ja jp ko nl pl pt ro ru sv sw ta th tr uk ur vi zh cn ara ces cmn deu eng
    fra fre ger hin ita jpn kor nld pol por rus spa swe tur ukr vie zho
"""
_NAME_WORDS = {*_OTHER_WORDS.split(), *SOURCE_WORDS, *TARGET_WORDS, *ID_WORDS}
_TITLE_ROWS = 10


def find_header(rows: Rows, options: DataOptions) -> int | None:
    """The number of the line that names the columns. There may be a title above it."""
    first_rows = list(islice(rows.items(), _TITLE_ROWS))
    asked = {*options.sentence_columns, *options.ignore_columns, options.group_by}
    asked = {name.casefold() for name in asked if name and not name.isdecimal()}
    full_rows = [(line, cells) for line, cells in first_rows if len(cells) > 1] or first_rows
    for index, (line, cells) in enumerate(full_rows[:3]):
        # Language codes, and the like, are repeated in the next row.
        repeated = {cell for _, below in full_rows[index + 1 : index + 2] for cell in below}
        names = {cell.casefold() for cell in cells if cell not in repeated}
        known = [name for name in names if _is_name(name)]
        # Further down, short words such as "he" and "it" are more likely a pair than a header.
        if names & asked or (len(known) > 1 and (index == 0 or names & set(SURE_NAMES))):
            return line
    if len(full_rows) < 2:
        return None
    (line, first), below = full_rows[0], [cells for _, cells in full_rows[1:]]
    if any(cell.lower() in SURE_NAMES and cell not in below[0] for cell in first[:2]):
        return line
    if len(first) == 1:
        return line if first[0].casefold() in ("text", "sentences", *SOURCE_WORDS) else None
    if _stands_out(first, below):
        return line
    # A column of numbers or of splits has a name that is neither.
    for column, name in enumerate(first):
        cells = filled_cells(below, column)
        if len(first) > 2 and len(cells) == len(below) and not any(map(str.isdecimal, first)):
            is_split = all(split_named(cell) is not None for cell in cells)
            if all(map(str.isdecimal, cells)) or (is_split and split_named(name) is None):
                return line
    return None


def _stands_out(first: list[str], below: list[list[str]]) -> bool:
    """Whether a row of single words, with one known name, lies above rows of phrases."""
    has_name = any(_is_name(cell) and (len(cell) > 3 or cell.lower() == "id") for cell in first)
    phrases = sum(any(" " in cell for cell in cells) for cells in below)
    return has_name and all(map(str.isidentifier, first)) and phrases > len(below) / 2


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())


def _is_name(cell: str) -> bool:
    """Whether a cell is like `en`, `target_text` or `French words/sentences`."""
    words = words_of(cell)
    return bool(words) and cell[-1] not in ".!?" and set(words) <= _NAME_WORDS


def filled_cells(rows: list[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if cell_of(row, column)]


def cell_of(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""
