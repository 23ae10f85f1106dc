"""Reads a table of sentence pairs, in any script."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.sentence_columns import (
    SentenceColumns,
    find_columns,
    holds_pairs,
)
from workbench_core.backend.data.formats.sentence_header import cell_of
from workbench_core.backend.data.formats.sentence_lines import (
    LAYOUT,
    SentenceLines,
    first_lines,
    read_lines,
)
from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.inputs.token_ids import TokenIds
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.backend.data.targets.sentences import Sentences, padded
from workbench_core.backend.data.tokens import Vocabulary, tokenise
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import TEXT_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.samples import Cell

_FINAL_MARKS = " .!?…。！？"


class _Pair(NamedTuple):
    line: int
    source: list[str]
    target: list[str]
    split: int
    group: str

    @property
    def sentence(self) -> str:
        return "".join(self.source).strip()


def recognises(path: Path) -> bool:
    """Whether a file's first lines look like two columns of sentences, with no other features."""
    if not (path.is_file() and is_table(path)):
        return False
    try:
        return holds_pairs(path, first_lines(path))
    except (InputError, OSError):
        return False


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if find_spec("sacrebleu") is None:
        raise InputError("sacrebleu is not installed. Install Trickbench with its 'bleu' extra.")
    lines = read_lines(path, options, progress)
    columns = find_columns(path, lines, options)
    problems: list[SampleProblem] = []
    pairs: list[_Pair] = []
    too_long = 0
    for line, cells in columns.rows.items():
        if line % 20_000 == 0:
            progress("Reading the sentences", line, 0)
        try:
            pair = _pair(line, cells, lines.lengths.get(line, len(cells)), columns, options)
        except BadSample as error:
            problems.append(problem(f"{path}, line {line}", error))
            continue
        if max(len(pair.source), len(pair.target)) > options.max_tokens:
            too_long += 1
        else:
            pairs.append(pair)
    if not pairs:
        advice = "Raise data.max_tokens." if too_long else LAYOUT
        raise InputError(f"{path} has no usable pair of sentences. {advice}")
    warnings = [*lines.warnings, *columns.warnings]
    if too_long:
        warnings.append(f"Pairs with more than data.max_tokens are left out: {too_long:,}.")
    groups, notes = (None, []) if options.first_rules else _groups(pairs, columns)
    found = _Found(path, options, pairs, groups, problems, warnings, notes, lines, columns)
    return found.encoded(np.flatnonzero([pair.split == TRAIN for pair in pairs]))


def _pair(
    line: int, cells: list[str], length: int, columns: SentenceColumns, options: DataOptions
) -> _Pair:
    if columns.width is not None and length > columns.width:
        raise BadSample(f"{length} cells, not {columns.width}")
    source, target = (tokenise(cell_of(cells, each)) for each in (columns.source, columns.target))
    if not (source and target):
        raise BadSample("it lacks one of its two sentences")
    word = cell_of(cells, columns.split)
    split = split_named(word)
    if word and split is None and not options.first_rules:
        raise BadSample(f"'{word[:40]}' is not train, val or test")
    return _Pair(line, source, target, split or TRAIN, cell_of(cells, columns.group))


def _groups(pairs: list[_Pair], columns: SentenceColumns) -> tuple[list[str] | None, list[str]]:
    """Each pair's group, or None if none has company, and a note on the repeated sentences.

    Pairs that share a sentence or a value of `data.group_by` are in one group. A shared
    translation joins nothing: the model has still not seen the sentence, and short translations
    such as "Yes." would chain much of the data together.
    """
    leaders = list(range(len(pairs)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    by_sentence: dict[str, int] = {}
    by_value: dict[str, int] = {}
    for index, pair in enumerate(pairs):
        earlier = [by_sentence.setdefault(pair.sentence.casefold().rstrip(_FINAL_MARKS), index)]
        if pair.group:
            earlier.append(by_value.setdefault(pair.group, index))
        for other in earlier:
            first, second = sorted((leader(other), leader(index)))
            leaders[second] = first
    repeats = len(pairs) - len(by_sentence)
    if not repeats and columns.group is None:
        return None, []
    names = [pair.group or f"line {pair.line}" for pair in pairs]
    note = f"{repeats:,} pairs repeat an earlier sentence. A sentence's pairs stay in one split."
    return [names[leader(index)] for index in range(len(pairs))], [note] if repeats else []


@dataclass(frozen=True)
class _Found:
    """The pairs of a file, before their vocabularies are chosen."""

    path: Path
    options: DataOptions
    pairs: list[_Pair]
    groups: list[str] | None
    problems: list[SampleProblem]
    warnings: list[str]
    notes: list[str]
    lines: SentenceLines
    columns: SentenceColumns

    def encoded(self, train: np.ndarray) -> Listing:
        """The pairs as token ids, with the vocabularies of those that `train` indexes."""
        pairs = self.pairs
        training = [pairs[index] for index in train]
        sources = Vocabulary.of((pair.source for pair in training), self.options.vocabulary)
        targets = Vocabulary.of((pair.target for pair in training), self.options.vocabulary)
        source_ids = padded([sources.encode(pair.source) for pair in pairs])
        target_ids = padded([targets.encode(pair.target) for pair in pairs])
        texts = ["".join(pair.target).strip() for pair in pairs]
        line_numbers = [pair.line for pair in pairs]
        return Listing(
            ArrayStore(source_ids.astype(np.float32), str(self.path), line_numbers),
            TokenIds(vocabulary=sources),
            Sentences(texts, source_ids, target_ids, sources, targets),
            np.array([pair.split for pair in pairs], np.int8),
            self.groups,
            self.problems,
            self.warnings,
            options_used=(*TEXT_OPTIONS, "ignore_columns", *self.lines.options_used),
            fitted_to=self.encoded,
            layouts=[f"sentence pairs, in {self.lines.layout}"],
            columns=self.columns.readings,
            notes=[*self.lines.notes, *self.notes],
            ignored=[*self.lines.ignored, *self.columns.ignored],
            cells_of=lambda index: [Cell(name="Sentence", text=pairs[index].sentence)],
            identity_of=lambda index: pairs[index].sentence.encode(),
        )


READER = Reader(read, (TokenIds,))
