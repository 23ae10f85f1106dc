"""Cuts text of any script into tokens, and puts tokens together again."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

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
    """Whether its script runs on without spaces between words."""
    return unicodedata.name(character, "").startswith(_UNSPACED)


def tokenise(text: str) -> list[str]:
    """Words and single marks, or characters where there are no spaces. Each keeps its space."""
    return [token for word in unicodedata.normalize("NFC", text).split() for token in _cut(word)]


@lru_cache(maxsize=2**17)
def _cut(word: str) -> list[str]:
    tokens, in_word = [" "], True
    for character in word:
        kind = unicodedata.category(character)
        attached = kind[0] == "M" or kind == "Cf"  # Vowel signs, accents and joiners.
        letter = kind[0] in "LN" and not is_unspaced(character)
        if attached or (letter and in_word) or tokens == [" "]:
            tokens[-1] += character
        else:
            tokens.append(character)
        in_word = in_word if attached else letter
    return tokens


class Vocabulary:
    def __init__(self, tokens: list[str]) -> None:
        """`tokens` are in the order of their ids."""
        self.tokens = tokens
        self._ids = {token: number for number, token in enumerate(tokens) if number > UNKNOWN}

    @classmethod
    def of(cls, sentences: Iterable[list[str]], most: int) -> "Vocabulary":
        counts = Counter(token for sentence in sentences for token in sentence)
        return cls(_SPECIAL + sorted(counts, key=lambda token: (-counts[token], token))[:most])

    def encode(self, tokens: list[str]) -> list[int]:
        return [*(self._ids.get(token, UNKNOWN) for token in tokens), END]

    def decode(self, ids: list[int]) -> list[str]:
        """Up to the end mark."""
        return [self.tokens[number] for number in ids[: ids.index(END) if END in ids else None]]

    def text(self, ids: list[int]) -> str:
        return "".join(self.decode(ids)).strip()
