"""The tokenizers that need no library: characters, bytes and words."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from pydantic import JsonValue

from workbench_core.backend.data.text.base import Tokenizer, byte_labels
from workbench_core.backend.data.tokens import tokenise

_UNKNOWN_TEXT = "\N{REPLACEMENT CHARACTER}"
_PADDING_LABEL = "<pad>"
_WORD_OR_SPACE = re.compile(r" ?\S+|\s")


class Bytes(Tokenizer):
    """The 256 bytes of UTF-8, which spell any text."""

    name = "bytes"

    def __init__(self, classifying: bool = False) -> None:
        self.size = 257 if classifying else 256
        self.padding_id = 256 if classifying else None

    def encode(self, text: str) -> list[int]:
        return list(text.encode("utf-8", "replace"))

    def encode_chunks(self, chunks: Iterable[str]) -> Iterator[np.ndarray]:
        for chunk in chunks:
            yield np.frombuffer(chunk.encode("utf-8", "replace"), np.uint8)

    def decode(self, ids: Sequence[int]) -> str:
        return bytes(int(each) for each in ids if each < 256).decode("utf-8", "replace")

    def token_text(self, token_id: int) -> str:
        return _PADDING_LABEL if token_id >= 256 else byte_labels(bytes([token_id]))

    def saved(self) -> dict[str, JsonValue]:
        return {"kind": self.name, "classifying": self.padding_id is not None}


class Listed(Tokenizer):
    """A vocabulary that was learned from text. The unknown token follows it, and then padding."""

    options_used = ("vocabulary",)

    def __init__(self, tokens: Sequence[str], classifying: bool = False) -> None:
        self.tokens = list(tokens)
        self.classifying = classifying
        self._ids = {token: number for number, token in enumerate(tokens)}
        self.unknown_id = len(tokens)
        self.padding_id = len(tokens) + 1 if classifying else None
        self.size = len(tokens) + (2 if classifying else 1)

    @classmethod
    def learned(cls, texts: Iterable[str], most: int, classifying: bool = False) -> Self:
        """The tokenizer that knows the `most` commonest tokens of the texts."""
        splitter = cls([], classifying)
        counts: Counter[str] = Counter()
        for text in texts:
            counts.update(splitter.count(text))
        commonest = sorted(counts, key=lambda token: (-counts[token], token))[:most]
        return cls(sorted(commonest), classifying)

    @abstractmethod
    def split(self, text: str) -> Sequence[str]:
        """The tokens of a text, whether the vocabulary has them or not."""

    def count(self, text: str) -> Counter[str]:
        return Counter(self.split(text))

    def encode(self, text: str) -> list[int]:
        unknown = len(self.tokens)
        return [self._ids.get(token, unknown) for token in self.split(text)]

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.token_text(each) for each in ids if each != self.padding_id)

    def token_text(self, token_id: int) -> str:
        if token_id < len(self.tokens):
            return self.tokens[token_id]
        return _PADDING_LABEL if token_id == self.padding_id else _UNKNOWN_TEXT

    def missing(self, text: str) -> list[str]:
        return [token for token in dict.fromkeys(self.split(text)) if token not in self._ids]

    def saved(self) -> dict[str, JsonValue]:
        return {"kind": self.name, "tokens": [*self.tokens], "classifying": self.classifying}


class Characters(Listed):
    """A token for each Unicode code point that the text has."""

    name = "characters"

    def split(self, text: str) -> Sequence[str]:
        return text

    def count(self, text: str) -> Counter[str]:
        if len(text) < 4096:
            return Counter(text)
        counts = np.bincount(_code_points(text))
        return Counter({chr(code): int(counts[code]) for code in np.flatnonzero(counts).tolist()})

    def encode_chunks(self, chunks: Iterable[str]) -> Iterator[np.ndarray]:
        for chunk in chunks:
            yield self._id_of_code.take(_code_points(chunk), mode="clip")

    @cached_property
    def _id_of_code(self) -> np.ndarray:
        """Its last entry is the unknown token, which all higher code points are clipped to."""
        codes = [ord(token) for token in self.tokens]
        table = np.full(max(codes, default=0) + 2, len(codes), np.int32)
        table[codes] = np.arange(len(codes))
        return table


class Words(Listed):
    """Words and punctuation marks, or single characters in scripts that have no spaces.

    For a language model, a token keeps its case and the space before it, and other white space
    is a token too, so that the text can be written back. A classifier gets bare words in lower
    case.
    """

    name = "words"

    def split(self, text: str) -> Sequence[str]:
        if self.classifying:
            return [token.strip() for token in tokenise(text.lower())]
        return [token for word in _WORD_OR_SPACE.findall(text) for token in _tokens_of(word)]

    def decode(self, ids: Sequence[int]) -> str:
        if self.classifying:
            return " ".join(self.token_text(each) for each in ids if each != self.padding_id)
        return super().decode(ids)

    def token_text(self, token_id: int) -> str:
        if token_id == self.unknown_id and not self.classifying:
            return f" {_UNKNOWN_TEXT}"
        return super().token_text(token_id)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@lru_cache(maxsize=2**17)
def _tokens_of(word: str) -> tuple[str, ...]:
    if word.isspace():
        return (word,)
    first, *others = tokenise(word)
    return (first if word.startswith(" ") else first.removeprefix(" "), *others)
