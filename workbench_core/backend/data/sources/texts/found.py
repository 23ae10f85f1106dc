"""Labelled texts as a source holds them, before a tokenizer has turned them into ids."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench_core.backend.data.stores import Store
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import ColumnReading, Ignored

EMPTY = "the text is empty"
_FEWEST_WORDS = 3
_LETTERS_OF_A_WORD = 2
"""In scripts that have no spaces."""
_FIRST_SCRIPT_WITHOUT_SPACES = "\u0e00"


@dataclass
class FoundTexts:
    """What has been read so far. The first five lists have an item for each text."""

    texts: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Each text's file, or its line in a table."""
    labels: list[str] = field(default_factory=list)
    splits: list[int] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """Each text's value of `data.group_by`. It is empty if that is not set."""
    are_files: bool = False
    """Whether each text has a file to itself."""
    files: list[Path] = field(default_factory=list)
    layout: str = ""
    columns: list[ColumnReading] = field(default_factory=list)
    options_used: tuple[str, ...] = ()
    problems: list[SampleProblem] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, text: str, name: str, label: str, split: int) -> None:
        self.texts.append(text)
        self.names.append(name)
        self.labels.append(label)
        self.splits.append(split)


class UnencodedTexts(Store):
    """Holds a source's place until the training split is known. `Listing.encoded` replaces it."""

    def __init__(self, found: FoundTexts) -> None:
        self.texts = found.texts
        self._names = found.names
        self._are_files = found.are_files

    def __len__(self) -> int:
        return len(self.texts)

    def name(self, index: int) -> str:
        return self._names[index]

    def own_file(self, index: int) -> str | None:
        return self._names[index] if self._are_files else None

    def header(self, index: int) -> tuple[int, ...]:
        return (1,)

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        raise RuntimeError("Texts can be read only once they have been encoded.")

    @cached_property
    def digest(self) -> bytes:
        raise RuntimeError("Texts can be hashed only once they have been encoded.")


def is_phrase(cell: str) -> bool:
    """Whether a cell has several words, in any script."""
    unspaced = sum(each >= _FIRST_SCRIPT_WITHOUT_SPACES and each.isalpha() for each in cell)
    words = sum(any(map(str.isalpha, word)) for word in cell.split())
    return max(words, unspaced / _LETTERS_OF_A_WORD) >= _FEWEST_WORDS


def tidied(text: str) -> str:
    """The same text gives the same tokens, whichever system saved it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return unicodedata.normalize("NFC", text.strip())
