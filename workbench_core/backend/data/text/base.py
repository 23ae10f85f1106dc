"""What every tokenizer provides."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from pydantic import JsonValue

TOKENIZER = "tokenizer"
"""The key among a run's details under which its tokenizer is stored."""
_OVERLAP = 2048
"""How many characters at the end of one chunk are encoded again with the next."""
_FEWEST_SHARED = 16


class Tokenizer(ABC):
    """Maps text to ids from 0 to `size - 1`, and back."""

    name: str
    """What messages call it, such as `characters` or `hf:distilbert/distilgpt2`."""
    size: int
    padding_id: int | None = None
    """What fills a classifier's short texts. Our own tokenizers have it only for classifying."""
    end_id: int | None = None
    """The token that ends a document, if there is one."""
    unknown_id: int | None = None
    """The token that stands for whatever the vocabulary lacks, if anything can be lacking."""
    prefix_ids: tuple[int, ...] = ()
    """The special tokens that its model expects before a text, such as BERT's `[CLS]`."""
    suffix_ids: tuple[int, ...] = ()
    """Those that it expects after a text, such as BERT's `[SEP]`."""
    options_used: tuple[str, ...] = ()
    """The data options that it depends on, besides `data.tokenizer`."""

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of a text, without `prefix_ids` and `suffix_ids`."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """The text of some ids. Bytes that make no whole character become U+FFFD."""

    @abstractmethod
    def token_text(self, token_id: int) -> str:
        """One token, as a label. A part of a character is shown by its bytes, such as `<E4>`."""

    @abstractmethod
    def saved(self) -> dict[str, JsonValue]:
        """All that it takes to make this tokenizer again. `kind` says which class does that."""

    def missing(self, text: str) -> list[str]:
        """The pieces of a text that become the unknown token, each once."""
        return []

    def details(self) -> dict[str, JsonValue]:
        """What a run's plan keeps, and `restore_tokenizer` takes."""
        return {
            TOKENIZER: self.saved(),
            "vocabulary_size": self.size,
            "padding_id": self.padding_id,
            "end_id": self.end_id,
        }

    @cached_property
    def digest(self) -> bytes:
        """A hash that changes whenever a text could get other ids."""
        return hashlib.sha256(json.dumps(self.saved(), sort_keys=True).encode()).digest()

    def encode_chunks(self, chunks: Iterable[str]) -> Iterator[np.ndarray]:
        """The ids that `encode` would give the joined chunks, without holding all of them.

        A token depends on the text around it, so a text cannot simply be cut. Each chunk's end is
        encoded once more by itself. From where the two encodings agree, the earlier text no
        longer matters, and the ids before that point are final.
        """
        text, done = "", 0
        wanted = 2 * _OVERLAP
        for chunk in chunks:
            text += chunk
            if len(text) < wanted:
                continue
            ids = np.array(self.encode(text)[done:], np.int64)
            tail_ids = np.array(self.encode(text[-_OVERLAP:]), np.int64)
            shared = _shared_at_end(ids, tail_ids)
            if shared >= max(len(tail_ids) / 2, _FEWEST_SHARED):
                yield ids[:-shared]
                text, done = text[-_OVERLAP:], len(tail_ids) - shared
                wanted = 2 * _OVERLAP
            else:  # The chunk ends within one very long word.
                wanted = 2 * len(text)
        yield np.array(self.encode(text)[done:], np.int64)


def byte_labels(raw: bytes) -> str:
    """The text of some bytes, with a label such as `<E4>` for each that is no whole character."""
    text = raw.decode("utf-8", "surrogateescape")
    return "".join(
        f"<{ord(each) - 0xDC00:02X}>" if "\udc80" <= each <= "\udcff" else each for each in text
    )


def _shared_at_end(first: np.ndarray, second: np.ndarray) -> int:
    most = min(len(first), len(second))
    differing = np.flatnonzero(first[::-1][:most] != second[::-1][:most])
    return int(differing[0]) if len(differing) else most
