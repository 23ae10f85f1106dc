"""Parses a whole column of text as booleans or as words."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench_core.backend.data.formats.number_columns import WORD_GAPS, is_among

_TRUE = (
    *("1", "1.0", "1,0", "1.00", "true", "t", "yes", "y", "on"),
    *("wahr", "ja", "vrai", "oui", "verdadero", "sí", "si", "vero", "sim", "да", "是"),
)
_FALSE = (
    *("0", "0.0", "0,0", "0.00", "false", "f", "no", "n", "off"),
    *("falsch", "nein", "nee", "faux", "non", "falso", "não", "нет", "否"),
)
BOOLEAN_WORDS = (*_TRUE, *_FALSE)


def parse_booleans(cells: pa.Array) -> np.ndarray:
    """0 and 1 in float32, or NaN for any other text."""
    encoded = pc.dictionary_encode(cells)
    values = np.full(len(encoded.dictionary), np.nan, np.float32)
    values[is_among(encoded.dictionary, _TRUE)] = 1
    values[is_among(encoded.dictionary, _FALSE)] = 0
    return values[encoded.indices.to_numpy()]


def are_booleans(distinct: Iterable[str]) -> bool:
    """Whether words are spellings of both true and false. `f`, `n` and `y` together are codes."""
    words = {word.lower() for word in distinct}
    letters = {word for word in words if len(word) == 1 and word.isascii() and word.isalpha()}
    if not (letters <= {"y", "n"} or letters <= {"t", "f"}):
        return False
    return words <= set(BOOLEAN_WORDS) and bool(words & set(_TRUE)) and bool(words & set(_FALSE))


def parse_words(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The distinct words come second, and each cell's index among them first. A gap has -1."""
    encoded = pc.dictionary_encode(cells)
    spellings = whole_numbers_plain(encoded.dictionary)
    if not pc.all(pc.string_is_ascii(spellings)).as_py():
        spellings = pc.utf8_normalize(spellings, "NFC")
    words = pc.dictionary_encode(pc.if_else(is_among(spellings, WORD_GAPS), None, spellings))
    codes = words.indices.fill_null(-1).to_numpy()
    return codes[encoded.indices.to_numpy()], words.dictionary


def whole_numbers_plain(cells: pa.Array) -> pa.Array:
    """pandas and spreadsheets write 1 as 1.0 in a column that has a gap."""
    return pc.replace_substring_regex(cells, r"^(-?\d+)[.,]0+$", r"\1")


def folded(word: str) -> str:
    """What is left of a word without its case, its extra spaces and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split())


def lookalikes(words: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of words that differ only in what `folded` removes."""
    first_spelling: dict[str, str] = {}
    pairs = ((first_spelling.setdefault(folded(word), word), word) for word in words)
    return [(first, word) for first, word in pairs if first != word]
