"""Divides a long array of ids into the windows that a language model learns from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

START, LOW, HIGH = range(3)
"""The columns of a window's row: where it starts, and the range of tokens that it may reach."""


class Tokens:
    """The ids of a whole corpus, in memory or mapped from a file."""

    def __init__(self, ids: np.ndarray, file: Path | None = None) -> None:
        self.ids = ids
        self.file = file

    @classmethod
    def mapped(cls, file: Path, dtype: str) -> Self:
        if file.stat().st_size == 0:  # An empty file cannot be mapped.
            return cls(np.zeros(0, dtype))
        return cls(np.asarray(np.memmap(file, dtype, "r")), file)

    def __reduce__(self) -> tuple[object, ...]:
        """A loader's spawned workers map the file themselves, and are not sent a copy."""
        if self.file is None:
            return Tokens, (self.ids,)
        return Tokens.mapped, (self.file, self.ids.dtype.str)


def cut_windows(tokens: np.ndarray, windows: np.ndarray, context: int, epoch: int) -> np.ndarray:
    """A row of `context + 1` ids for each window, which is a start and a range to stay within.

    Each epoch moves the windows back by another amount, so that a token is seen at another place
    in its window. Multiples of the golden ratio spread those amounts evenly. Places beyond the
    range hold -1.
    """
    start, low, high = windows.T
    shift = int(epoch * 0.6180339887498949 % 1 * context)
    places = np.maximum(start - shift, low)[:, None] + np.arange(context + 1)
    ids = tokens.take(places, mode="clip").astype(np.int32)
    ids[places >= high[:, None]] = -1
    return ids


class Windows:
    """Windows that tile some stretches of a corpus, so that each token is a target once.

    Only a stretch's first token is none, since nothing comes before it. No window reaches from
    one stretch into another.
    """

    def __init__(self, tokens: Tokens, stretches: Sequence[range], context: int) -> None:
        self.tokens = tokens
        self.context = context
        starts = [np.arange(each.start, each.stop - 1, context) for each in stretches]
        self.stretch_of = np.repeat(np.arange(len(stretches)), [len(each) for each in starts])
        """The number of each window's stretch."""
        self.starts = np.concatenate(starts)
        stretch_stops = np.array([each.stop for each in stretches])[self.stretch_of]
        self.stops = np.minimum(self.starts + context + 1, stretch_stops)
        """The position after each window's last target, before any window is moved."""
        self.rows = np.stack([self.starts, self.starts, self.stops], axis=1)
        self.train = self.held_out = np.zeros(0, np.int64)
        """The windows of the splits, once `free_to_move` has been told of them."""

    def __len__(self) -> int:
        return len(self.rows)

    def cut(self, samples: np.ndarray, epoch: int) -> np.ndarray:
        """Each window's inputs and one more token. What lies beyond its range is -1."""
        return cut_windows(self.tokens.ids, self.rows[samples], self.context, epoch)

    def runs(self, samples: np.ndarray) -> list[tuple[int, int]]:
        """The first and the last window of each unbroken run among some rising `samples`."""
        if not len(samples):
            return []
        is_break = (np.diff(samples) != 1) | (np.diff(self.stretch_of[samples]) != 0)
        breaks = np.flatnonzero(is_break)
        firsts, lasts = samples[np.r_[0, breaks + 1]], samples[np.r_[breaks, -1]]
        return list(zip(firsts.tolist(), lasts.tolist(), strict=True))

    def free_to_move(self, train: np.ndarray, held_out: np.ndarray) -> None:
        """Lets each training window move within its run of training windows.

        Neighbours share one token, which is the last target of one and the first input of the
        other. Where training meets a held-out window, as a fold does, training gives it up.
        """
        self.train, self.held_out = train, held_out
        is_held_out = np.zeros(len(self) + 1, bool)  # The extra one serves both ends.
        is_held_out[held_out] = True
        for first, last in self.runs(train):
            low, high = self.starts[first], self.stops[last]
            if is_held_out[first - 1]:
                low = max(low, self.stops[first - 1])
            if is_held_out[last + 1]:
                high = min(high, self.starts[last + 1])
            self.rows[first : last + 1, LOW] = low
            self.rows[first : last + 1, HIGH] = high
