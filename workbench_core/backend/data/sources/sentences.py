"""Reads a table of sentence pairs, in any script."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.sentence_lines import LAYOUT, read_lines
from workbench_core.backend.data.inputs.token_ids import TokenIds
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.splits import TRAIN, split_named
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.backend.data.targets.sentences import Sentences, padded
from workbench_core.backend.data.tokens import Vocabulary, tokenise
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import TEXT_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem


class _Pair(NamedTuple):
    line: int
    source: list[str]
    target: list[str]
    split: int


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if find_spec("sacrebleu") is None:
        raise InputError("sacrebleu is not installed. Install Trickbench with its 'bleu' extra.")
    problems: list[SampleProblem] = []
    pairs: list[_Pair] = []
    too_long = 0
    for line, cells in read_lines(path, progress).items():
        if line % 20_000 == 0:
            progress("Reading the sentences", line, 0)
        source, target, split, *_ = *cells, "", ""
        pair = _Pair(line, tokenise(source), tokenise(target), split_named(split) or TRAIN)
        if not (pair.source and pair.target):
            problems.append(problem(f"{path}, line {line}", "it lacks one of its two sentences"))
        elif max(len(pair.source), len(pair.target)) > options.max_tokens:
            too_long += 1
        else:
            pairs.append(pair)
    if not pairs:
        advice = "Raise data.max_tokens." if too_long else LAYOUT
        raise InputError(f"{path} has no usable pair of sentences. {advice}")
    warnings = []
    if too_long:
        warnings.append(f"Pairs with more than data.max_tokens are left out: {too_long:,}.")
    training = np.flatnonzero([pair.split == TRAIN for pair in pairs])
    return _encoded(path, pairs, options, problems, warnings, training)


def _encoded(
    path: Path,
    pairs: list[_Pair],
    options: DataOptions,
    problems: list[SampleProblem],
    warnings: list[str],
    train: np.ndarray,
) -> Listing:
    """The pairs as token ids, with the vocabularies of those that `train` indexes."""
    training = [pairs[index] for index in train]
    sources = Vocabulary.of((pair.source for pair in training), options.vocabulary)
    targets = Vocabulary.of((pair.target for pair in training), options.vocabulary)
    source_ids = padded([sources.encode(pair.source) for pair in pairs])
    target_ids = padded([targets.encode(pair.target) for pair in pairs])
    texts = ["".join(pair.target).strip() for pair in pairs]
    return Listing(
        ArrayStore(source_ids.astype(np.float32), str(path), [pair.line for pair in pairs]),
        TokenIds(vocabulary=sources),
        Sentences(texts, target_ids, sources, targets),
        np.array([pair.split for pair in pairs], np.int8),
        problems=problems,
        warnings=warnings,
        options_used=TEXT_OPTIONS,
        fitted_to=partial(_encoded, path, pairs, options, problems, warnings),
    )


READER = Reader(read, (TokenIds,))
