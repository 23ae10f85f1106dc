"""Reads texts and their classes from two files, whose lines belong together one by one."""

from pathlib import Path
from typing import NamedTuple

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.formats.text import encoding_warnings, open_text, plain_suffix
from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.sources.folder_names import split_mentioned, words_of
from workbench_core.backend.data.sources.texts.found import EMPTY, FoundTexts, tidied
from workbench_core.backend.data.splits import TRAIN
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.reading import Ignored

_CLASS_NAMES = "mapping.txt"
_SUFFIXES = (".txt", ".text", ".label", ".labels")
_WORDS_FOR_LABELS = {"label", "labels"}
_WORDS_FOR_NOTES = {"readme", "license", "licence", "mapping"}


class LinePair(NamedTuple):
    """The two files of one split."""

    texts: Path
    labels: Path
    split: int


def pairs_in(folder: Path, options: DataOptions) -> list[LinePair]:
    """The folder's pairs of files, training first. There are none unless one is for training."""
    by_split: dict[int, list[Path]] = {}
    for name in contents_of(folder).files:
        if plain_suffix(Path(name)) in _SUFFIXES and _WORDS_FOR_NOTES.isdisjoint(words_of(name)):
            split = split_mentioned(name)
            by_split.setdefault(TRAIN if split is None else split, []).append(folder / name)
    pairs = []
    for split, paths in sorted(by_split.items()):
        labels = [path for path in paths if _WORDS_FOR_LABELS.intersection(words_of(path.name))]
        texts = [path for path in paths if path not in labels]
        if len(labels) == len(texts) == 1:
            pairs.append(LinePair(texts[0], labels[0], split))
    if not pairs or pairs[0].split != TRAIN:
        return []
    first_labels = _lines_of(pairs[0].labels, options)
    lists_the_classes = len(set(first_labels)) == len(first_labels)
    return [] if lists_the_classes else pairs


def read_pairs(pairs: list[LinePair], found: FoundTexts, options: DataOptions) -> None:
    """Adds each line's text to `found`."""
    if options.group_by:
        raise InputError("data.group_by needs every source to be a table.", "data.group_by")
    folder = pairs[0].texts.parent
    names = _class_names(folder / _CLASS_NAMES, options)
    for pair in pairs:
        _add_lines(pair, names, found, options)
        found.files += [pair.texts, pair.labels]
        found.warnings += encoding_warnings(pair.texts, options.encoding)
    found.notes.append(f"The splits are the files {list_names(each.texts.name for each in pairs)}.")
    if names:
        found.files.append(folder / _CLASS_NAMES)
        found.notes.append(f"{_CLASS_NAMES} names the classes.")
    if unused := [name for name in contents_of(folder).files if folder / name not in found.files]:
        reason = "only a file of texts and a file of labels are read for each split"
        found.ignored.append(Ignored(what=list_names(unused, 3), reason=reason))
    found.layout = "a file of texts and a file of their classes, line by line"
    found.options_used = ("encoding",)


def _add_lines(
    pair: LinePair, names: dict[str, str], found: FoundTexts, options: DataOptions
) -> None:
    texts, labels = _lines_of(pair.texts, options), _lines_of(pair.labels, options)
    if len(texts) != len(labels):
        raise InputError(
            f"{pair.texts} has {len(texts):,} lines, and {pair.labels.name} has {len(labels):,}. "
            "Give each text one line, and its class the same line of the other file."
        )
    for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1):
        place = f"{pair.texts}, line {number}"
        if text and label:
            found.add(text, place, names.get(label, label), pair.split)
        else:
            found.problems.append(problem(place, "no label" if text else EMPTY))


def _class_names(path: Path, options: DataOptions) -> dict[str, str]:
    """Each line of the file has a label, and after a tab or a space its name."""
    if not path.is_file():
        return {}
    rows = [line.split(maxsplit=1) for line in _lines_of(path, options)]
    return {row[0]: row[1] for row in rows if len(row) == 2}


def _lines_of(path: Path, options: DataOptions) -> list[str]:
    """Empty lines keep their places, except at the end of the file."""
    with open_text(path, options.encoding, "UTF-8 text") as file:
        lines = [tidied(line) for line in file]
    while lines and not lines[-1]:
        lines.pop()
    return lines
