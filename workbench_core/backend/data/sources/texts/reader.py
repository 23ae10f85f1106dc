"""The reader `labelled_texts`: it lists the texts, and tokenises them once the split is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import first_problem
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources.texts.folders import list_text_files, read_folders
from workbench_core.backend.data.sources.texts.found import FoundTexts, UnencodedTexts
from workbench_core.backend.data.sources.texts.inputs import Texts
from workbench_core.backend.data.sources.texts.kinds_of_file import (
    is_surely_table,
    may_be_table,
    tables_in,
)
from workbench_core.backend.data.sources.texts.line_pairs import pairs_in, read_pairs
from workbench_core.backend.data.sources.texts.new_texts import TrainedOn
from workbench_core.backend.data.sources.texts.token_rows import TokenRows, percent
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.backend.data.text.tokenizers import Tokenizer, tokenizer_for
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import Ignored
from workbench_core.spec.protocol.samples import Cell

_WANTED = (
    "Name a table of texts and classes (CSV, TSV, xlsx, Parquet or JSON Lines), a folder with "
    "such tables named train and test, or a folder with a folder of text files for each class."
)
_MANY_UNKNOWN = 0.2
_MOST_CHARACTERS_SHOWN = 2000


@dataclass(frozen=True, kw_only=True)
class _BeforeTokenizing(Inputs):
    """Stands for `Texts` until there is a tokenizer."""

    trained_on: TrainedOn

    @property
    def noun(self) -> str:
        return "texts"


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    found = _find(path, options, progress)
    if not found.texts:
        raise InputError(f"{path} has no usable text.{first_problem(found.problems)} {_WANTED}")
    groups: list[str] | None = found.groups
    if not options.group_by:
        groups = _groups_of_copies(found)
    column = next((each.name for each in found.columns if each.role == "feature"), "")
    return Listing(
        UnencodedTexts(found),
        _BeforeTokenizing(trained_on=TrainedOn(found.are_files, column)),
        ClassLabels.from_names(found.labels),
        np.array(found.splits, np.int8),
        groups,
        found.problems,
        found.warnings,
        options_used=found.options_used,
        encoded=partial(_encoded, options, progress),
        layouts=[found.layout],
        columns=found.columns,
        notes=found.notes,
        ignored=found.ignored,
        other_files=found.files,
        cells_of=lambda index: [Cell(name="Text", text=found.texts[index])],
    )


def _find(path: Path, options: DataOptions, progress: Progress) -> FoundTexts:
    found = FoundTexts()
    if path.is_dir():
        files, tables = list_text_files(path, found), tables_in(path)
        if len({file.label for file in files}) > 1 or (files and not tables):
            read_folders(files, found, options, progress)
            return found
        if not any(map(is_surely_table, tables)) and (pairs := pairs_in(path, options)):
            found = FoundTexts()
            read_pairs(pairs, found, options)
            return found
    else:
        tables = {path: TRAIN} if may_be_table(path) or not path.suffix else {}
    if not tables:
        raise InputError(f"{path} holds no labelled texts. {_WANTED}")
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.texts.tables import read_tables

    found = FoundTexts()
    read_tables(tables, found, options, progress)
    if path.is_dir():
        found.ignored += _unused_tables(tables)
    return found


def _unused_tables(used: dict[Path, int]) -> list[Ignored]:
    folder = next(iter(used)).parent
    paths = (folder / name for name in contents_of(folder).files)
    names = [path.name for path in paths if is_surely_table(path) and path not in used]
    reason = "only tables that are named after a split are read"
    return [Ignored(what=list_names(names, 3), reason=reason)] if names else []


def _groups_of_copies(found: FoundTexts) -> list[str] | None:
    """Copies of a text are one group, so that none is held out while another is trained on."""
    first_names: dict[str, str] = {}
    groups = [first_names.setdefault(*each) for each in zip(found.texts, found.names, strict=True)]
    copies = len(groups) - len(first_names)
    if not copies:
        return None
    found.notes.append(
        f"Texts that repeat an earlier one: {copies:,}. Holding out a split keeps copies together."
    )
    return groups


def _encoded(
    options: DataOptions,
    progress: Progress,
    listing: Listing,
    parts: list[Listing],
    train: np.ndarray,
) -> Listing:
    """The texts as ids. A vocabulary is learned from the training texts alone."""
    texts: list[str] = []
    for part in parts:
        assert isinstance(part.store, UnencodedTexts)
        texts += part.store.texts
    names = [listing.store.name(index) for index in range(len(texts))]
    tokenizer = tokenizer_for(options, (texts[index] for index in train), classifying=True)
    rows = TokenRows(texts, names, tokenizer, options.context, progress)
    assert isinstance(listing.inputs, _BeforeTokenizing)
    held_out = np.setdiff1d(np.arange(len(texts)), train)
    return replace(
        listing,
        store=rows,
        inputs=Texts(
            shape=(options.context,), tokenizer=tokenizer, trained_on=listing.inputs.trained_on
        ),
        encoded=None,
        options_used=(*listing.options_used, *tokenizer.options_used),
        warnings=[
            *listing.warnings,
            *rows.truncation_warnings(),
            *_unknown_warnings(rows, tokenizer, held_out),
        ],
        notes=[*listing.notes, _length_note(rows, tokenizer, options.context)],
        cells_of=partial(_cells, texts, rows, options.context),
        identity_of=partial(_identity, texts),
    )


def _cells(texts: list[str], rows: TokenRows, context: int, index: int) -> list[Cell]:
    text, length = texts[index], int(rows.whole_lengths[index])
    if len(text) > _MOST_CHARACTERS_SHOWN:
        text = text[:_MOST_CHARACTERS_SHOWN] + "…"
    tokens = f"{length:,}, cut to {context:,}" if length > context else f"{length:,}"
    return [Cell(name="Text", text=text), Cell(name="Tokens", text=tokens)]


def _identity(texts: list[str], index: int) -> bytes:
    """Texts may differ only in unknown words, or beyond the context."""
    return " ".join(texts[index].casefold().split()).encode()


def _length_note(rows: TokenRows, tokenizer: Tokenizer, context: int) -> str:
    lengths = rows.whole_lengths
    note = (
        f"The tokenizer '{tokenizer.name}' has {tokenizer.size:,} tokens. A text has from "
        f"{lengths.min():,} to {lengths.max():,} of them, with a median of "
        f"{int(np.median(lengths)):,}."
    )
    if lengths.max() <= context:
        note += f" None is cut at data.context, which is {context:,}."
    return note


def _unknown_warnings(rows: TokenRows, tokenizer: Tokenizer, held_out: np.ndarray) -> Iterator[str]:
    if tokenizer.unknown_id is None or not len(held_out):
        return
    share = rows.share_of(tokenizer.unknown_id, held_out)
    if share > _MANY_UNKNOWN:
        yield (
            f"The vocabulary lacks {percent(share)} of the tokens outside the training split. Add "
            "texts, raise data.vocabulary, or set data.tokenizer to characters or bytes."
        )


READER = Reader(read, (Texts,), takes_tokenizer=True)
