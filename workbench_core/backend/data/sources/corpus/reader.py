"""Lists a text file, or a folder of them, as windows of tokens with the tokens that follow."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.text import encoding_warnings, plain_suffix
from workbench_core.backend.data.inputs.token_windows import TokenWindows
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.corpus.documents import is_json_lines
from workbench_core.backend.data.sources.corpus.files import TextFile, find_files
from workbench_core.backend.data.sources.corpus.tokenising import Tokenised, tokenised
from workbench_core.backend.data.splits import SPLITS, TEST, TRAIN, VAL
from workbench_core.backend.data.targets.next_tokens import NextTokens
from workbench_core.backend.data.text.window_store import WindowStore
from workbench_core.backend.data.text.windows import Windows
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.samples import Cell

_STRUCTURED_SUFFIXES = (".csv", ".tsv", ".json")
_NOTABLE_UNKNOWN_SHARE = 0.05
_FILES_CHECKED_FOR_ENCODING = 20


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if options.group_by:
        raise InputError(
            "data.group_by needs a table, and a corpus has no columns. Empty it. To keep certain "
            "texts out of training, put them in a folder named val.",
            "data.group_by",
        )
    found = find_files(path, options.encoding)
    files, paths = found.files, [file.path for file in found.files]
    corpus = tokenised(files, options, progress)
    train, val, test = _stretches(files, corpus.summary.ends)
    if len(train) < 2:
        raise InputError(f"{path} has too little text to train on: it takes two tokens. Add some.")
    cut = len(train) if val else _cut(len(train), options)
    windows = Windows(corpus.tokens, [train[:cut], train[cut:], val, test], options.context)
    splits = np.array([TRAIN, TRAIN, VAL, TEST], np.int8)[windows.stretch_of]
    after_cut = np.flatnonzero(windows.stretch_of == 1)
    store = WindowStore(windows, paths, corpus.summary.ends, corpus.summary.digest.encode())
    inputs = TokenWindows(tokenizer=corpus.tokenizer)
    options_used = ("tokenizer", "context", "encoding", *corpus.tokenizer.options_used)
    if any(map(is_json_lines, paths)):
        options_used += ("text_column",)
    return Listing(
        store,
        inputs,
        NextTokens(store, corpus.tokenizer, after_cut, np.flatnonzero(splits == TEST)),
        splits,
        problems=found.problems,
        warnings=[*found.warnings, *_warnings(files, corpus, options)],
        options_used=options_used,
        layouts=["a text file" if len(files) == 1 else f"{len(files):,} text files"],
        notes=list(_notes(path, files, corpus, cut < len(train))),
        ignored=found.ignored,
        cells_of=partial(_cells, inputs, store),
        # Short windows are equal by chance. The targets look for repeated passages instead.
        identity_of=_identity,
    )


def _stretches(files: list[TextFile], ends: list[int]) -> list[range]:
    """The positions of each split's tokens. The files are in the order of their splits."""
    end_of = {file.split: end for file, end in zip(files, ends, strict=True)}
    stretches, start = [], 0
    for split in (TRAIN, VAL, TEST):
        stretches.append(range(start, end_of.get(split, start)))
        start = stretches[-1].stop
    return stretches


def _cut(count: int, options: DataOptions) -> int:
    """How many of the tokens stay for training. Each side needs two, to have a target."""
    if options.folds != "off" or not options.validation or count < 4:
        return count
    return min(max(int(count * (1 - options.validation)), 2), count - 2)


def _cells(inputs: TokenWindows, store: WindowStore, index: int) -> list[Cell]:
    return inputs.cells(store.unpadded(index))


def _identity(index: int) -> bytes:
    return str(index).encode()


def _notes(source: Path, files: list[TextFile], corpus: Tokenised, is_cut: bool) -> Iterator[str]:
    tokenizer, summary = corpus.tokenizer, corpus.summary
    yield f"The tokenizer is {tokenizer.name}, with a vocabulary of {tokenizer.size:,}."
    if summary.unknown:
        yield f"Tokens that the vocabulary lacks, which become 'unknown': {summary.unknown:,}."
    if summary.documents > len({file.split for file in files}):
        between = "A line break" if tokenizer.end_id is None else "The end token"
        yield f"{between} separates the {summary.documents:,} documents."
    for split in (VAL, TEST):
        names = [file.path.relative_to(source).as_posix() for file in files if file.split == split]
        if names:
            yield f"The {SPLITS[split]} split is {list_names(names, 3)}."
    if is_cut:
        yield "The end of the text is held out for validation, in one piece."
    if corpus.tokens.file is not None:
        yield f"The tokens are memory-mapped from {corpus.tokens.file.parent}."


def _warnings(files: list[TextFile], corpus: Tokenised, options: DataOptions) -> Iterator[str]:
    for file in files[:_FILES_CHECKED_FOR_ENCODING]:
        if garbled := encoding_warnings(file.path, options.encoding):
            yield from garbled
            break
    if names := [f.path.name for f in files if plain_suffix(f.path) in _STRUCTURED_SUFFIXES]:
        yield (
            f"Tables and JSON are read as plain text, with their commas and quotes: "
            f"{list_names(names, 3)}. To train on one column, save it as text or as JSON Lines."
        )
    share = corpus.summary.unknown / len(corpus.tokens.ids)
    if share > _NOTABLE_UNKNOWN_SHARE:
        fix = "Raise data.vocabulary, or set" if corpus.tokenizer.options_used else "Set"
        yield (
            f"{share:.0%} of the tokens are not in the vocabulary. They all become one token, "
            f"which is easy to predict and flatters the loss. {fix} data.tokenizer to bytes."
        )
    if options.split_seed != "auto" and options.share == 1 and options.folds == "off":
        yield "data.split_seed has no effect: a corpus is always split at the same place."


READER = Reader(read, (TokenWindows,), takes_tokenizer=True)
