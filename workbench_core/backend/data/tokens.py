"""Splits text of any script into tokens, and maps tokens to ids and back."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache

PADDING, START, END, UNKNOWN = range(4)
_SPECIAL = ["", "", "", " ⁇"]
_UNSPACED = (
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH KATA",
    "THAI",
    "LAO ",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)


def is_unspaced(character: str) -> bool:
    """Whether the character's script is written without spaces between words."""
    return unicodedata.name(character, "").startswith(_UNSPACED)


def tokenise(text: str) -> list[str]:
    """Splits text into words and punctuation marks, or into characters in unspaced scripts.

    A token that followed a space starts with one, so joining the tokens gives the text back.
    """
    words = unicodedata.normalize("NFC", text).split()
    return [token for word in words for token in _split_word(word)]


@lru_cache(maxsize=2**17)
def _split_word(word: str) -> list[str]:
    tokens = [" "]
    after_letter = True
    for character in word:
        category = unicodedata.category(character)
        combining = category[0] == "M" or category == "Cf"  # Vowel signs, accents and joiners.
        letter = category[0] in "LN" and not is_unspaced(character)
        if combining or (letter and after_letter) or tokens == [" "]:
            tokens[-1] += character
        else:
            tokens.append(character)
        if not combining:
            after_letter = letter
    return tokens


class Vocabulary:
    """The tokens of one language, and their ids."""

    def __init__(self, tokens: list[str]) -> None:
        """`tokens` are in the order of their ids, starting with the four special ones."""
        self.tokens = tokens
        self._ids = {token: number for number, token in enumerate(tokens) if number > UNKNOWN}

    @classmethod
    def of(cls, sentences: Iterable[list[str]], most: int) -> "Vocabulary":
        """The vocabulary of the `most` commonest tokens in the sentences."""
        counts = Counter(token for sentence in sentences for token in sentence)
        return cls(_SPECIAL + sorted(counts, key=lambda token: (-counts[token], token))[:most])

    def encode(self, tokens: list[str]) -> list[int]:
        """The tokens' ids, followed by `END`."""
        return [*(self._ids.get(token, UNKNOWN) for token in tokens), END]

    def missing(self, tokens: Iterable[str]) -> list[str]:
        """Those of the tokens that it lacks, each once."""
        return [token for token in dict.fromkeys(tokens) if token not in self._ids]

    def other_spelling(self, token: str) -> str | None:
        """The commonest known token that differs only in letter case or in the space before it."""
        return self._spellings.get(token.strip().casefold())

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {token.strip().casefold(): token for token in reversed(self._ids)}

    def decode(self, ids: list[int]) -> list[str]:
        """The tokens that come before `END`."""
        if END in ids:
            ids = ids[: ids.index(END)]
        return [self.tokens[number] for number in ids]

    def text(self, ids: list[int]) -> str:
        return "".join(self.decode(ids)).strip()
