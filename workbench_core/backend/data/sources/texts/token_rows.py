"""Keeps texts as token ids, and counts what is cut off at `data.context`."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.text.tokenizers import Tokenizer
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress, ignore_progress

_MOST_BYTES_STACKED = 2**28
"""Beyond this, rows are padded only when a batch needs them."""


class TokenRows(Store):
    """A row of `context` ids for each text. A longer text loses its end, but no special token."""

    def __init__(
        self,
        texts: Sequence[str],
        names: Sequence[str],
        tokenizer: Tokenizer,
        context: int,
        progress: Progress = ignore_progress,
    ) -> None:
        assert tokenizer.padding_id is not None
        self._names = names
        self._context = context
        self._padding_id = tokenizer.padding_id
        prefix, suffix = tokenizer.prefix_ids, tokenizer.suffix_ids
        self._special = len(prefix) + len(suffix)
        room = context - self._special
        if room < 1:
            raise InputError(
                f"data.context is {context}, which the tokenizer's {self._special} special tokens "
                "fill up. Raise it.",
                "data.context",
            )
        self.whole_lengths = np.zeros(len(texts), np.int64)
        """How many tokens each text has before it is cut, with the special ones."""
        self._rows: list[np.ndarray] = []
        for index, text in enumerate(texts):
            if index % 500 == 0:
                progress("Tokenising the texts", index, len(texts))
            ids = tokenizer.encode(text)
            self.whole_lengths[index] = len(ids) + self._special
            row = [*prefix, *ids[:room], *suffix]
            while row and row[-1] == self._padding_id:  # It may be the end token, spelled out.
                row.pop()
            self._rows.append(np.array(row or [self._padding_id], np.int32))
        self._lengths = np.array([len(row) for row in self._rows], np.int64)

    def __len__(self) -> int:
        return len(self._rows)

    def name(self, index: int) -> str:
        return self._names[index]

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        row = np.full(self._context, self._padding_id, np.int32)
        row[: self._lengths[index]] = self._rows[index]
        return row

    def lengths(self) -> np.ndarray:
        return self._lengths

    def stacked(self, shape: tuple[int, ...]) -> np.ndarray | None:
        if shape != (self._context,) or 4 * len(self) * self._context > _MOST_BYTES_STACKED:
            return None
        rows = np.full((len(self), self._context), self._padding_id, np.int32)
        rows[np.arange(self._context) < self._lengths[:, None]] = np.concatenate(self._rows)
        return rows

    @cached_property
    def digest(self) -> bytes:
        digest = hashlib.sha256(self._lengths.astype("<i8").tobytes())
        digest.update(np.concatenate(self._rows).astype("<i4").tobytes())
        return digest.digest()

    def share_of(self, token_id: int, samples: np.ndarray) -> float:
        """The share of those samples' tokens that are this one."""
        return float((np.concatenate([self._rows[each] for each in samples]) == token_id).mean())

    def truncation_warnings(self) -> Iterator[str]:
        """Says how many texts are cut, and what share of all tokens is lost, if any are."""
        lost = np.maximum(self.whole_lengths - self._context, 0)
        cut = np.count_nonzero(lost)
        if not cut:
            return
        share = lost.sum() / (self.whole_lengths - self._special).sum()
        if len(self) == 1:
            yield (
                f"The text has {self.whole_lengths[0]:,} tokens, and is cut at data.context, which "
                f"is {self._context:,}. The model does not see its last {percent(share)}."
            )
            return
        yield (
            f"{cut:,} of {len(self):,} texts ({percent(cut / len(self))}) "
            f"{'is' if cut == 1 else 'are'} cut at data.context, which is {self._context:,} "
            f"tokens. The model does not see {percent(share)} of all tokens. The longest text has "
            f"{self.whole_lengths.max():,}."
        )


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
