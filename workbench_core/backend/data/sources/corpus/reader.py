"""Lists a text file, or a folder of them, as windows of tokens with the tokens that follow."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.sheet import is_parquet
from workbench_core.backend.data.formats.text import encoding_warnings, plain_suffix
from workbench_core.backend.data.inputs.token_windows import TokenWindows
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.corpus.files import TextFile, find_files
from workbench_core.backend.data.sources.corpus.records import FileReading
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

_DELIMITED_SUFFIXES = (".csv", ".tsv")
_STRUCTURED_SUFFIXES = (*_DELIMITED_SUFFIXES, ".json")
_NOTABLE_UNKNOWN_SHARE = 0.05
_FILES_CHECKED_FOR_ENCODING = 20


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if options.group_by:
        raise InputError(
            "data.group_by needs a table of samples, and a corpus is one long text. Empty it. To "
            "keep certain texts out of training, put them in a folder named val.",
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
    if any(reading.column for reading in corpus.summary.readings):
        options_used += ("text_column",)
    if any(plain_suffix(each) in _DELIMITED_SUFFIXES for each in paths):
        options_used += ("text_column", "delimiter", "quoted_cells")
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
    if columns := {f"'{each.column}'": None for each in summary.readings if each.column}:
        yield f"Each row's {list_names(columns, 3)} is a document."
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
        if is_parquet(file.path):
            continue
        if garbled := encoding_warnings(file.path, options.encoding):
            yield from garbled
            break
    yield from _table_warnings(files, corpus.summary.readings)
    share = corpus.summary.unknown / len(corpus.tokens.ids)
    if share > _NOTABLE_UNKNOWN_SHARE:
        fix = "Raise data.vocabulary, or set" if corpus.tokenizer.options_used else "Set"
        yield (
            f"{share:.0%} of the tokens are not in the vocabulary. They all become one token, "
            f"which is easy to predict and flatters the loss. {fix} data.tokenizer to bytes."
        )
    if options.split_seed != "auto" and options.share == 1 and options.folds == "off":
        yield "data.split_seed has no effect: a corpus is always split at the same place."


def _table_warnings(files: list[TextFile], readings: list[FileReading]) -> Iterator[str]:
    read_as_text = []
    for (path, _), reading in zip(files, readings, strict=True):
        yield from reading.warnings
        if reading.faulty_rows:
            yield (
                f"Rows of {path.name} that have too many cells, and are left out: "
                f"{reading.faulty_rows:,}. Put quotation marks around their texts."
            )
        if not reading.column and plain_suffix(path) in _STRUCTURED_SUFFIXES:
            read_as_text.append(path.name)
    if read_as_text:
        yield (
            "No column of texts was found in these files, so they are read as plain text, with "
            f"their commas and quotes: {list_names(read_as_text, 3)}. To train on one column, set "
            "data.text_column to its name or number."
        )


READER = Reader(read, (TokenWindows,), takes_tokenizer=True)
