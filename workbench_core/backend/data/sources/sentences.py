"""Reads a table of sentence pairs, in any script."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    listing_of,
    split_named,
)
from workbench_core.backend.data.sources.sheet import MAX_BYTES, decode_text, read_sheet
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.backend.data.targets.sentences import Sentences, padded
from workbench_core.backend.data.tokens import Vocabulary, tokenise
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_HEADERS = ("source", "src", "input", "sentence", "english", "en", "eng", "source_text")
_QUOTED = re.compile(r'"([^"]|"")*"')
_LAYOUT = "Put a sentence, a tab and its translation on each line."


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    if find_spec("sacrebleu") is None:
        raise InputError("sacrebleu is not installed. Install Trickbench with its 'bleu' extra.")
    problems: list[Problem] = []
    pairs: dict[int, tuple[list[str], list[str]]] = {}
    texts, splits, long = [], [], 0
    for line, cells in read_lines(path, progress).items():
        if line % 20_000 == 0:
            progress("Reading the sentences", line, 0)
        source, target = tokenise(cells[0]), tokenise("".join(cells[1:2]))
        if not (source and target):
            problems.append(Problem(f"{path}, line {line}", "it lacks one of its two sentences"))
        elif max(len(source), len(target)) > options.max_tokens:
            long += 1
        else:
            pairs[line] = source, target
            texts.append("".join(target).strip())
            splits.append(split_named("".join(cells[2:3])) or TRAIN)
    if not pairs:
        advice = "Raise data.max_tokens." if long else _LAYOUT
        raise InputError(f"{path} has no usable pair of sentences. {advice}")
    training = [pair for pair, split in zip(pairs.values(), splits, strict=True) if split == TRAIN]
    sides = [Vocabulary.of((pair[n] for pair in training), options.vocabulary) for n in (0, 1)]
    ids = [padded([sides[n].encode(pair[n]) for pair in pairs.values()]) for n in (0, 1)]
    store = ArrayStore(ids[0].astype(np.float32), str(path), np.array(list(pairs)))
    store.tokens = True
    warnings = [f"Pairs with more than data.max_tokens are left out: {long:,}."] * bool(long)
    targets = Sentences(texts, ids[1], *sides)
    return listing_of(store, targets, splits, problems=problems, warnings=warnings)


def read_lines(path: Path, progress: Progress) -> dict[int, list[str]]:
    """Cells by line number, without a header. Quotation marks belong to the sentences."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a text file of up to 512 MiB. {_LAYOUT}")
    if path.suffix.lower() == ".csv":
        sheet = read_sheet(path, progress)
        rows = dict(zip(sheet.lines, sheet.rows, strict=True))
    else:
        lines = re.split(r"\r\n|\r|\n", decode_text(path.read_bytes(), path, "UTF-8 text"))
        rows = {
            number: [cell.strip().strip("\ufeff") for cell in line.split("\t")]
            for number, line in enumerate(lines, 1)
            if line.strip("\t \x1a\ufeff")
        }
        always = all(_QUOTED.fullmatch(cell) for cells in rows.values() for cell in cells)
        rows = {n: [_unquoted(cell, always) for cell in cells] for n, cells in rows.items()}
    for number, cells in list(rows.items())[:1]:
        if {cell.lower() for cell in cells[:2]} & set(_HEADERS) and rows.keys() - {number}:
            del rows[number]
    numbered = all(len(c) >= 4 and (c[0] + c[2]).isdecimal() for c in rows.values())
    return {n: c[1::2] for n, c in rows.items()} if numbered else rows  # As Tatoeba exports.


def _unquoted(cell: str, always: bool) -> str:
    """Only where a program has quoted it, which shows in doubled marks, or in every cell."""
    quoted = (always or '""' in cell[1:-1]) and _QUOTED.fullmatch(cell)
    return cell[1:-1].replace('""', '"') if quoted else cell
