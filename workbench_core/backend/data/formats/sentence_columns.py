"""Works out which columns of a file hold the sentences and their translations."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from workbench_core.backend.data.formats.sentence_header import (
    ID_WORDS,
    SOURCE_WORDS,
    SURE_NAMES,
    TARGET_WORDS,
    cell_of,
    filled_cells,
    find_header,
    words_of,
)
from workbench_core.backend.data.formats.sentence_lines import SentenceLines
from workbench_core.backend.data.formats.sheet import Rows, titles_ignored
from workbench_core.backend.data.splits import split_named
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.reading import ColumnReading, Ignored, Role

_KEY = "data.sentence_columns"
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_CODE = re.compile(r"[!-~]*\d[!-~]*")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,4}|\\N")
_ATTRIBUTION = re.compile(r"CC[- ]?(BY|0)\b|Attribution:|https?://")
_ROWS_EXAMINED = 1000

# What a column may hold in place of sentences, from the surest to the least sure.
_EMPTY = "it is empty"
_SPLIT = "it names the splits"
_CREDITS = "it holds licences or links"
_NUMBERS = "it holds ids or numbers"
_TAGS = "it holds a few tags"
_CODES = "it holds ids"
_KINDS = (_EMPTY, _SPLIT, _CREDITS, _NUMBERS, _TAGS, _CODES)


@dataclass(frozen=True)
class SentenceColumns:
    """The rows of data, and the index of the column that serves each purpose."""

    rows: Rows
    source: int
    target: int
    split: int | None
    group: int | None = None
    width: int | None = None
    """A row with more cells has a stray delimiter, so its sentences cannot be trusted."""
    readings: list[ColumnReading] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)


class _Table:
    """A file's column names, its rows of data, and what each column seems to hold."""

    def __init__(self, path: Path, lines: SentenceLines, options: DataOptions) -> None:
        self.path = path
        rows = {line: _without_empty_end(cells) for line, cells in lines.rows.items()}
        header_line = find_header(rows, options)
        if lines.has_header:
            header_line = next(iter(rows))
        header = [] if header_line is None else rows[header_line]
        self.ignored = titles_ignored(sum(line < (header_line or 0) for line in rows))
        self.rows = {
            line: cells
            for line, cells in rows.items()
            if cells and cells != header and (header_line is None or line > header_line)
        }
        examined = list(self.rows.values())[:: len(self.rows) // _ROWS_EXAMINED + 1]
        lengths = Counter(len(cells) for cells in examined)
        usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
        if header and len(header) == usual - 1 and all(row[0].isdecimal() for row in examined):
            header = ["", *header]  # R gives its row numbers no name.
        self.width = max(usual, len(header), min(max(lengths, default=0), 2))
        # A last column of splits or credits need not be filled in on every line.
        last, beyond = (_kind(filled_cells(examined, self.width + step), "") for step in (-1, 0))
        if beyond in (_SPLIT, _CREDITS) and beyond != last:
            self.width += 1
        self.header = header + [""] * (self.width - len(header))
        self.names = [name or f"column {index + 1}" for index, name in enumerate(self.header)]
        regular = [cells for cells in examined if min(usual, 2) <= len(cells) <= self.width]
        self.cells = [filled_cells(regular, column) for column in range(self.width)]
        self.kinds = [_kind(*each) for each in zip(self.cells, self.header, strict=True)]

    def find(self, name: str) -> int | None:
        names = [each.casefold() for each in self.names]
        if name.casefold() in names:
            return names.index(name.casefold())
        return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= self.width else None

    def requested(self, key: str, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path} has no column '{name}'. {suggest(name, self.names)}", key
            )
        return column

    def candidates(self, wanted: int, taken: list[int]) -> list[int]:
        """The columns that may hold sentences. At least `wanted` are left, if there are so many."""
        left = [column for column in range(self.width) if column not in taken]
        for kind in _KINDS:
            for column in [each for each in left if self.kinds[each] == kind]:
                if len(left) > wanted:
                    left.remove(column)
        return left

    def named(self, words: set[str], among: list[int]) -> int | None:
        return next((each for each in among if words & set(words_of(self.header[each]))), None)


def find_columns(path: Path, lines: SentenceLines, options: DataOptions) -> SentenceColumns:
    if options.first_rules:
        return SentenceColumns(_first_rules_rows(lines.rows), source=0, target=1, split=2)
    table = _Table(path, lines, options)
    if table.width < 2:
        return SentenceColumns(table.rows, source=0, target=1, split=None)
    ignored = [table.requested("data.ignore_columns", name) for name in options.ignore_columns]
    group = table.requested("data.group_by", options.group_by) if options.group_by else None
    warnings: list[str] = []
    if options.sentence_columns:
        chosen = [table.requested(_KEY, name) for name in options.sentence_columns]
        if len(chosen) != 2 or chosen[0] == chosen[1]:
            raise InputError(
                f"{_KEY} must name two columns: the sentences, and their translations.", _KEY
            )
        source, target = chosen
    else:
        source, target, warnings = _guess_pair(table, ignored, group)
    splits = [column for column, kind in enumerate(table.kinds) if kind == _SPLIT]
    split = next((each for each in splits if each not in (source, target, *ignored)), None)
    roles: dict[int | None, tuple[Role, str]] = {
        **dict.fromkeys(ignored, ("ignored", "it is in data.ignore_columns")),
        group: ("group", ""),
        split: ("split", ""),
        source: ("feature", "the sentences"),
        target: ("label", "their translations"),
    }
    readings = []
    for column, (name, kind) in enumerate(zip(table.names, table.kinds, strict=True)):
        unused: Role = "id" if kind in (_NUMBERS, _CODES) else "ignored"
        role, note = roles.get(column, (unused, kind or "only two columns of sentences are used"))
        readings.append(ColumnReading(name=name, role=role, note=note))
    return SentenceColumns(
        table.rows, source, target, split, group, table.width, readings, warnings, table.ignored
    )


def find_sentences(path: Path, lines: SentenceLines, options: DataOptions) -> dict[int, str]:
    """The sentences to translate in a new file, by their line numbers."""
    if options.first_rules:
        return {line: cells[0] for line, cells in _first_rules_rows(lines.rows).items()}
    table = _Table(path, lines, options)
    if not table.rows:
        return {}
    candidates = table.candidates(1, [])
    column = table.find(options.sentence_columns[0]) if options.sentence_columns else None
    if column not in candidates:
        column = table.named(SOURCE_WORDS, candidates)
    if column is None:
        column = candidates[0]
    return {line: cell_of(cells, column) for line, cells in table.rows.items()}


def holds_pairs(path: Path, lines: SentenceLines) -> bool:
    """Whether two columns hold phrases, and the others only such things as ids and credits."""
    table = _Table(path, lines, DataOptions())
    phrases = 0
    for kind, cells in zip(table.kinds, table.cells, strict=True):
        if kind in (_EMPTY, _SPLIT, _CREDITS) or (kind == _TAGS and len(set(cells)) == 1):
            continue
        variety = len(set(cells)) / len(cells)
        # A sentence may have a few translations, but a class has many samples.
        if kind == "" and _are_phrases(cells) and variety > 0.25:
            phrases += 1
            continue
        has_fractions = kind == _NUMBERS and any("." in cell for cell in cells)
        if variety <= 0.5 or kind in ("", _TAGS) or has_fractions:
            return False
    return phrases == 2


def _guess_pair(table: _Table, ignored: list[int], group: int | None) -> tuple[int, int, list[str]]:
    """The columns of the sentences and of their translations, and a warning if that is in doubt."""
    candidates = table.candidates(2, ignored)
    if group in candidates and len(candidates) > 2:
        candidates.remove(group)
    if len(candidates) < 2:
        raise InputError(
            f"data.ignore_columns leaves {table.path} fewer than two columns. Take one out of it.",
            "data.ignore_columns",
        )
    source = table.named(SOURCE_WORDS, candidates)
    target = table.named(TARGET_WORDS, [each for each in candidates if each != source])
    is_sure = len(candidates) == 2 or None not in (source, target)
    others = (each for each in candidates if each not in (source, target))
    if source is None:
        source = next(others)
    if target is None:
        target = next(others)
    if table.width > 2 and {table.kinds[source], table.kinds[target]} & {_TAGS, _NUMBERS, _EMPTY}:
        is_sure = False
    if is_sure and not _counts_up(table.cells[source]):
        return source, target, []
    warning = (
        f"'{table.names[source]}' is taken as the sentences, and '{table.names[target]}' as their "
        f"translations. Set {_KEY} to confirm or change that."
    )
    return source, target, [warning]


def _without_empty_end(cells: list[str]) -> list[str]:
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return cells[:length]


def _kind(cells: list[str], name: str) -> str:
    """What a column's filled cells hold, as one of `_KINDS`, or "" if they may be sentences."""

    def mostly(matches: list[bool]) -> bool:
        return sum(matches) >= 0.9 * len(cells)

    distinct = set(cells)
    if not cells:
        return _EMPTY
    if sum(split_named(cell) is not None for cell in cells) > len(cells) / 2:
        return _SPLIT
    if mostly([bool(_ATTRIBUTION.match(cell)) for cell in cells]):
        return _CREDITS
    if mostly([bool(_NUMBER.fullmatch(cell)) for cell in cells]) or ID_WORDS & {
        *words_of(name)[-1:]
    }:
        return _NUMBERS
    is_one_word = all(cell.isascii() and " " not in cell for cell in distinct)
    if is_one_word and len(distinct) <= min(max(len(cells) / 5, len(cells) > 1), 50):
        return _TAGS
    if len(distinct) <= len(cells) / 2 and all(map(_LANGUAGE_CODE.fullmatch, distinct)):
        return _TAGS
    return _CODES if all(map(_CODE.fullmatch, cells)) else ""


def _counts_up(cells: list[str]) -> bool:
    """Whether the cells are rising numbers, as those of rows are."""
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    return all(int(before) < int(after) for before, after in pairwise(cells))


def _are_phrases(cells: list[str]) -> bool:
    """Whether cells mostly have letters, and have spaces or end like sentences."""
    phrases = sum(" " in cell or not cell[-1].isalnum() or not cell.isascii() for cell in cells)
    with_letters = sum(any(map(str.isalpha, cell)) for cell in cells)
    return min(phrases, with_letters) > len(cells) / 2


def _first_rules_rows(rows: Rows) -> Rows:
    """The rows as the first release took them: a sentence, its translation and perhaps a split."""
    rows = dict(rows)
    if len(rows) > 1:
        first = next(iter(rows))
        if any(cell.lower() in SURE_NAMES for cell in rows[first][:2]):
            del rows[first]
    # Tatoeba's exports put an id before each sentence.
    if all(len(cells) >= 4 and (cells[0] + cells[2]).isdecimal() for cells in rows.values()):
        return {line: cells[1::2] for line, cells in rows.items()}
    return rows
